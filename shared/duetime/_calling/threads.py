"""The threads in which plain `def` handlers run."""

import asyncio
import contextvars
import threading
import time
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from msgspec import Struct

from duetime._calling import forks
from duetime.job import Job

_MOST_FAILURES = 8
"""An exception holds its handler's locals. While this many wait for the loop, no thread takes new work."""
_FAILURES_GATHER_FOR = 0.005
"""That holds only once the first has waited this long. Quicker handlers have had no time to fill much memory."""


class _Work(Struct):
    function: Callable[[Job[Any]], Any]
    job: Job[Any]
    context: contextvars.Context
    waiter: asyncio.Future[None]
    ended: bool = False
    result: Any = None
    error: BaseException | None = None


class Threads:
    """Up to `limit` threads, started as they are needed, for one event loop.

    Waking a thread or the loop costs more than a short handler does. So only one thread is woken at a time. It
    wakes the next before it runs anything, in case its handler blocks, and otherwise works through the queue. The
    loop is woken once for all the results that have gathered.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._loop = asyncio.get_running_loop()
        self._queue: deque[_Work] = deque()
        self._results: deque[_Work] = deque()
        self._threads: list[threading.Thread] = []
        self._wake_ups: SimpleQueue[None] = SimpleQueue()
        self._lock = threading.Lock()
        self._idle = self._unfinished = self._failures = 0
        self._failing_since = 0.0
        self._waking = self._delivering = self._paused = self._closed = False

    async def call(self, function: Callable[[Job[Any]], Any], job: Job[Any]) -> Any:
        """A thread cannot be cancelled, so this returns only when the function has really ended."""
        work = _Work(function, job, contextvars.copy_context(), self._loop.create_future())
        if not self._threads:
            self._add_thread()  # If the system refuses, this attempt fails. Later ones can wait for this thread.
        self._unfinished += 1
        self._queue.append(work)
        if not self._waking:
            self._wake_one()
        cancelled = False
        while not work.ended:
            try:
                await work.waiter
            except asyncio.CancelledError:
                job.cancelled = cancelled = True
                work.waiter = self._loop.create_future()
        try:
            if cancelled:
                raise asyncio.CancelledError
            if work.error is not None:
                raise work.error
            return work.result
        finally:
            # The exception's traceback refers to this frame, and that cycle would keep the handler's locals in memory.
            work.error = None

    def before_each(self, job: Job[Any]) -> None:
        """For subclasses. It runs in the thread that is about to call this job's handler."""

    def close(self) -> None:
        """Waits for the threads to exit, unless one of them still runs a handler."""
        with self._lock:
            self._closed = True
        for _ in self._threads:
            self._wake_ups.put(None)
        if not self._unfinished:
            for thread in self._threads:
                thread.join()

    def _add_thread(self) -> None:
        thread = threading.Thread(target=self._serve, name=f"handler_{len(self._threads)}")
        thread.start()
        self._threads.append(thread)
        self._idle += 1

    def _wake_one(self) -> None:
        with self._lock:
            if self._waking or self._closed or self._paused:
                return
            if not self._idle and len(self._threads) < self.limit:
                try:
                    self._add_thread()
                # The system allows no more threads, so the next one to finish takes this work.
                except RuntimeError:
                    return
            if self._idle:
                self._idle -= 1
                self._waking = True
                self._wake_ups.put(None)

    def _serve(self) -> None:
        while not self._closed:
            self._wake_ups.get()
            self._waking = False
            while self._run_next():
                pass

    def _run_next(self) -> bool:
        with self._lock:
            if not self._queue or (self._paused and not self._closed):
                self._idle += 1
                return False
            work = self._queue.popleft()
        if self._queue and not self._waking:
            self._wake_one()
        try:
            self.before_each(work.job)
            work.result = work.context.run(work.function, work.job)
        except BaseException as error:
            work.error = error
        if forks.in_child:
            forks.end_child(work.error)
        if work.error is not None:
            self._count_failure()
        self._results.append(work)
        del work  # A traceback holds this frame too.
        if not self._delivering:
            self._delivering = True
            self._loop.call_soon_threadsafe(self._deliver, context=contextvars.Context())
        return True

    def _deliver(self) -> None:
        self._delivering = False
        failures = 0
        for _ in range(len(self._results)):
            work = self._results.popleft()
            self._unfinished -= 1
            failures += work.error is not None
            work.ended = True
            if not work.waiter.done():
                work.waiter.set_result(None)
        if failures:  # This runs after the tasks that were just woken, which let go of the exceptions.
            self._loop.call_soon(self._forget_failures, failures)

    def _count_failure(self) -> None:
        with self._lock:
            now = time.monotonic()
            if not self._failures:
                self._failing_since = now
            self._failures += 1
            if self._failures >= _MOST_FAILURES and now - self._failing_since >= _FAILURES_GATHER_FOR:
                self._paused = True

    def _forget_failures(self, count: int) -> None:
        with self._lock:
            self._failures -= count
            if self._failures < _MOST_FAILURES:
                self._paused = False
        if self._queue:
            self._wake_one()
