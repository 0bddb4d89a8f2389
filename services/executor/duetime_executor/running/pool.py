"""A worker's isolated processes. They are started as jobs need them, up to a limit, and used again."""

import asyncio
import contextlib
import contextvars
import math
import time
from collections import deque
from collections.abc import Callable

from duetime.errors import Unavailable
from duetime.job import current
from duetime_core.db.database import Row
from duetime_core.jobs import crashes
from duetime_core.jobs.outcomes import SPENDING
from duetime_core.telemetry.failures import FailureLog
from duetime_executor.leases.held import HeldAttempt, Lease
from duetime_executor.processes.board import Board
from duetime_executor.processes.options import Options
from duetime_executor.running import endings
from duetime_executor.running.endings import Ending
from duetime_executor.running.isolation import LOOK_EVERY, Isolation

_IDLE_FOR = 600.0


class Pool:
    def __init__(self, options: Options, lease: float, board: Board, failures: FailureLog) -> None:
        self._options, self._lease, self._board, self._failures = options, lease, board, failures
        self._free = min(options.isolated_processes, options.concurrency)
        self._idle: list[Isolation] = []
        self._starting = 0
        """Processes that are starting for suspects."""
        self._waiting: deque[tuple[asyncio.Future[None], bool]] = deque()
        self._closing: set[asyncio.Task[None]] = set()
        self.waiting_suspects = 0
        self.on_wait: Callable[[], None] = lambda: None

    async def call(self, attempt: HeldAttempt, row: Row, lease: Lease, max_memory: int | None) -> Ending:
        """It never raises, and returns only once the handler has ended. The wait is not part of the timeout."""
        current.set(attempt.job)
        attempt.deadline = math.inf
        with contextlib.ExitStack() as waiting:
            waiting.enter_context(self._board.waiting(row["id"]))
            if not await self._take_turn(attempt, row["suspect"]):
                return endings.not_called(attempt.stop_reason, row)
            # A stop cancels this task, which must not cut short the handling of a process.
            work = asyncio.create_task(self._call(attempt, row, lease, max_memory, waiting.close))
            while not work.done():
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.shield(work)
        self._pass_turn()
        return work.result()

    async def tidy(self) -> float:
        while self._idle and self._idle[0].idle_since < time.monotonic() - _IDLE_FOR:
            self._dismiss(self._idle.pop(0))
        return 10

    async def close(self) -> None:
        while self._idle:
            self._dismiss(self._idle.pop())
        await asyncio.gather(*self._closing)

    async def _take_turn(self, attempt: HeldAttempt, suspect: bool) -> bool:
        if attempt.stop_reason:
            return False
        if self._free:
            self._free -= 1
            return True
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(entry := (turn, suspect))
        self.waiting_suspects += suspect
        self.on_wait()
        try:
            await asyncio.shield(turn)
        except asyncio.CancelledError:
            if not turn.done():
                self._waiting.remove(entry)
                self.waiting_suspects -= suspect
        return turn.done()

    def _pass_turn(self) -> None:
        if self._waiting:
            turn, suspect = self._waiting.popleft()
            self.waiting_suspects -= suspect
            turn.set_result(None)
        else:
            self._free += 1

    async def _call(
        self, attempt: HeldAttempt, row: Row, lease: Lease, max_memory: int | None, begin: Callable[[], None]
    ) -> Ending:
        # A crash leaves many suspects, most of them brief. Starting every process for them at once would take the
        # CPU from this worker's other jobs, and from the workers that replace those that crashed.
        while row["suspect"] and self._starting and not self._idle:
            if attempt.stop_reason:
                return endings.not_called(attempt.stop_reason, row)
            await asyncio.sleep(LOOK_EVERY)
        try:
            process = self._find(max_memory)
        except OSError as error:
            return self._unstarted(row, f"A process for it could not be started: {error}.")
        try:
            if cause := await self._start(process, attempt, row["suspect"]):
                return self._unstarted(row, cause)
            if attempt.stop_reason or not await self._may_begin(row, lease) or attempt.stop_reason:
                return endings.not_called(attempt.stop_reason, row)
            begin()
            attempt.deadline = time.monotonic() + (row["timeout"] or math.inf)
            ending = await process.run(attempt, row, max_memory)
            if process.killed:  # Otherwise it has logged the failure itself.
                self._log(row, ending)
            return ending
        finally:
            if process.is_fit():
                self._idle.append(process)
            else:
                self._dismiss(process)

    async def _start(self, process: Isolation, attempt: HeldAttempt, suspect: bool) -> str | None:
        self._starting += suspect
        try:
            return await process.start(attempt)
        finally:
            self._starting -= suspect

    def _find(self, max_memory: int | None) -> Isolation:
        while self._idle:
            if (process := self._idle.pop()).is_fit(max_memory):
                return process
            self._dismiss(process)
        return contextvars.Context().run(Isolation, self._options, self._lease)

    async def _may_begin(self, row: Row, lease: Lease) -> bool:
        """A job that has crashed before may take its whole machine down, and the sweep must then know that it
        was running.
        """
        try:
            return not row["suspect"] or await crashes.mark_alone(
                lease.database, lease.start.token, row["id"]
            )
        except Unavailable:
            return False

    def _dismiss(self, process: Isolation) -> None:
        task = asyncio.create_task(process.close(), context=contextvars.Context())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    def _unstarted(self, row: Row, cause: str) -> Ending:
        """It spends an attempt, so that an app whose lifespan cannot be opened twice does not retry for ever."""
        ending: Ending = "failed", None, cause, endings.backoff_of(row)
        self._log(row, ending)
        return ending

    def _log(self, row: Row, ending: Ending) -> None:
        kind, _, error, _ = ending
        if kind in SPENDING and error:
            with contextlib.suppress(Exception):  # The app's own log handlers run here.
                dead, shown = row["attempt"] >= row["max_attempts"], "timed_out" if kind == "stuck" else kind
                self._failures.add(row["type"], error, dead=dead, outcome=shown)
