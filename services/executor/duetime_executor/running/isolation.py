"""A worker's hold on one isolated process: it passes a job in, and kills the process if the job overruns."""

import asyncio
import math
import os
import time
from pathlib import Path

from duetime_core.db.database import Row
from duetime_core.jobs.outcomes import storable
from duetime_executor.leases.held import HeldAttempt
from duetime_executor.processes import board, messages, verdicts
from duetime_executor.processes.child import ChildProcess
from duetime_executor.processes.options import TO_START, Options
from duetime_executor.running import endings
from duetime_executor.running.endings import Ending

LOOK_EVERY = 0.02
_TO_EXIT = 1.0

# Read before the app is imported. The app or a handler may change either, and an isolated process that inherited the
# change might not find the app or its settings.
_FOLDER, _ENVIRONMENT = Path.cwd(), dict(os.environ)


class Isolation:
    """Nothing here is ever cancelled. It looks at its attempt's `stop_reason` instead."""

    def __init__(self, options: Options, lease: float) -> None:
        self._options, self._lease = options, lease
        # Between the request to stop and the kill. It fits in what is left of a lost lease, and of a drain.
        self._grace = min(lease / 10, 1)
        self._child = ChildProcess("isolated", options, _FOLDER, _ENVIRONMENT)
        self._ending: Ending | None = None
        self._stack = ""
        self._heard = asyncio.Event()
        self._listening = asyncio.create_task(self._listen())
        self._memory_at_start = 0
        self._started = False
        self._jobs = 0
        self.killed = False
        self.idle_since = time.monotonic()

    async def start(self, attempt: HeldAttempt) -> str | None:
        """Waits until it can take a job, or the attempt is stopped. Says why if it never will."""
        while not self._started and not attempt.stop_reason:
            if self._child.status is not None or time.monotonic() > self.idle_since + TO_START:
                cause = "took too long" if self._child.status is None else self._child.describe_exit()
                await self.kill()
                return f"A process for it could not be started: it {cause}. The executor's log says more."
            await self._wait()
        return None

    async def run(self, attempt: HeldAttempt, row: Row, max_memory: int | None) -> Ending:
        """Returns only once the handler has ended."""
        self._jobs += 1
        self._ending, self._stack, kill_at = None, "", math.inf
        self._child.forget_stack()
        await self._child.channel.send(messages.RunJob(attempt.job, dict(row)))
        while True:
            await self._wait()
            if self._ending:
                self.idle_since = time.monotonic()
                return self._ending
            if self._child.status is not None:
                return await self._crashed(row, f"Its process {self._child.describe_exit()}.")
            if max_memory and self._child.memory() > max_memory:
                cause = f"Its process used more than max_memory, {max_memory / 1e6:.0f} MB, and was killed."
                return await self._crashed(row, cause)
            if attempt.stop_reason and kill_at == math.inf:
                kill_at = time.monotonic() + self._grace
                await self._child.channel.send(messages.StopJob(attempt.stop_reason, self._grace))
            elif attempt.stop_reason and time.monotonic() >= kill_at:
                stack = self._stack or await self._stack_of(attempt)
                await self.kill()
                kind, error = verdicts.unstopped(attempt.stop_reason, stack, row["timeout"])
                return kind, None, error, endings.backoff_of(row) if kind == "stuck" else 0.0

    def is_fit(self, max_memory: int | None = None) -> bool:
        """For another job. What earlier jobs have left in memory must not count against the next one."""
        if (
            self.killed
            or self._child.status is not None
            or self._jobs >= (self._options.max_jobs or math.inf)
        ):
            return False
        limits = [self._options.max_memory, max_memory and (self._memory_at_start + max_memory) // 2]
        most = min(filter(None, limits), default=None)
        return not (self._jobs and most and self._child.memory() > most)

    async def close(self) -> None:
        """Gives the app's lifespan a moment to close."""
        if self._started and not self.killed:
            await self._child.channel.send(messages.Exit())
            await asyncio.wait([self._listening], timeout=_TO_EXIT + self._grace)
        await self.kill()

    async def kill(self) -> None:
        if not self.killed:
            self.killed = True
            await self._child.ended(self._lease / 10)
            await self._listening
            self._stack = self._stack or self._child.last_stack()
            self._child.close()

    async def _crashed(self, row: Row, cause: str) -> Ending:
        await self.kill()
        if self._ending:  # It was sent just before the end.
            return self._ending
        return "crashed", None, storable(f"{cause}\n\n{self._stack}".strip()), endings.backoff_of(row)

    async def _stack_of(self, attempt: HeldAttempt) -> str:
        threads = {job: thread for thread, job in board.read_threads(self._child.board).items()}
        return await self._child.stack_of(threads.get(attempt.job.id, self._child.pid))

    async def _wait(self) -> None:
        timer = asyncio.get_running_loop().call_later(LOOK_EVERY, self._heard.set)
        await self._heard.wait()
        self._heard.clear()
        timer.cancel()

    async def _listen(self) -> None:
        while message := await self._child.channel.receive():
            match message:
                case messages.Idle():
                    self._started, self._memory_at_start = True, self._child.memory()
                case messages.Stack(text):
                    self._stack = text
                case _:
                    self._ending = message
            self._heard.set()
