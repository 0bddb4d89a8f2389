"""What the supervisor knows of one worker."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable

from duetime_executor.processes import messages
from duetime_executor.processes.child import ChildProcess
from duetime_executor.processes.messages import ExitReason, Family, Unstopped
from duetime_executor.processes.options import AFTER_DRAIN, Options

_AFTER_PARTING = 3.0
"""For the interpreter to end, which waits for any thread that a handler has left behind."""
_TO_SCRAPE = 1.0


class Worker:
    def __init__(self, options: Options, on_leaving: Callable[[], None]) -> None:
        self.child = ChildProcess("worker", options)
        self._drain, self._on_leaving = options.drain, on_leaving
        self.spawned_at = time.monotonic()
        self.ready: messages.Ready | None = None
        self.status = messages.WorkerStatus()
        self.silence = 0.0
        """Seconds since its event loop last spoke. The supervisor counts them, so its own pauses are left out."""
        self.longest_silence = 0.0
        self.leaving: ExitReason | None = None
        self.kill_at = math.inf
        self.unstopped: Unstopped = {}
        self.killed_for: str | None = None
        """Why the supervisor killed it, if its other jobs are to be told."""
        self.drained = False
        """Its end was asked for, so it is no crash."""
        self.cut_short = False
        """It was killed because its time to drain was over."""
        self.metrics: list[Family] = []
        self._room: messages.Room | None = None
        self._scraped = asyncio.Event()
        self._sending: set[asyncio.Task[None]] = set()
        self.listening = asyncio.create_task(self._listen())

    def tell(self, message: object) -> None:
        """It does not wait, as a worker that is frozen reads nothing."""
        task = asyncio.create_task(self.child.channel.send(message))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)

    def give_room(self, room: messages.Room) -> None:
        if room != self._room and not self._sending:
            self._room = room
            self.tell(room)

    def retire(self) -> None:
        self.leaving = self.leaving or "surplus"
        if self.ready:
            self.tell(messages.Retire())
        else:
            self.drain()

    def drain(self) -> None:
        if self.kill_at == math.inf:
            if self.ready:
                self.tell(messages.Drain())
            else:
                self.child.terminate()
        self._limit(self._drain + AFTER_DRAIN)

    async def scrape(self) -> None:
        """A worker that does not answer in time is shown with its last answer."""
        if self.ready and self.silence < _TO_SCRAPE and not self._sending:
            self._scraped.clear()
            self.tell(messages.Scrape())
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._scraped.wait(), _TO_SCRAPE)

    def close(self) -> None:
        for task in self._sending:
            task.cancel()
        self.child.close()

    def _limit(self, seconds: float) -> None:
        self.kill_at = min(self.kill_at, time.monotonic() + seconds)

    async def _listen(self) -> None:
        while message := await self.child.channel.receive():
            self.longest_silence, self.silence = max(self.longest_silence, self.silence), 0
            match message:
                case messages.Ready():
                    self.ready = message
                case messages.WorkerStatus():
                    if message.leaving and not self.leaving:
                        self._on_leaving()
                    self.status, self.leaving = message, self.leaving or message.leaving
                    if message.stopping:
                        self._limit(self._drain + AFTER_DRAIN)
                case messages.Metrics():
                    self.metrics = message.families
                    self._scraped.set()
                case messages.Parting():
                    self.drained = True
                    self.unstopped |= message.unstopped
                    self._limit(0 if message.unstopped else _AFTER_PARTING)
        self._scraped.set()
