"""Writes handlers' progress and checkpoints, and looks up their commits, in a worker or an isolated process.

It has a thread and connections of its own, so a handler that blocks the event loop is still served. They are made
when a handler first needs them.
"""

import asyncio
import contextlib
import contextvars
import itertools
import logging
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any
from uuid import UUID

import uvloop
from msgspec import Struct

from duetime._calling import completing, forks
from duetime._calling.progress import CheckingKeeper, Report
from duetime.errors import Conflict, Unavailable
from duetime.job import Job
from duetime_core.db.address import Address
from duetime_core.db.database import Database
from duetime_core.jobs import progress
from duetime_core.runtime.loops import Alarm, Loops
from duetime_core.settings import Settings

REPORT_EVERY = 1.0
_RETRY_EVERY = 0.05
_MOST_CHECKPOINTS = 100
_TO_FLUSH = _TO_STOP = 1.0
_TO_LOOK_UP = 5.0

log = logging.getLogger("duetime.executor")

unsaved: dict[Job[Any], tuple[str, Report]] = {}
"""Each attempt's latest report until it is stored, with the name of its database."""

_lock = threading.Lock()
_settings: Settings | None = None
_writer: "_Writer | None" = None


class LeaseKeeper(CheckingKeeper):
    """For the jobs of one lease. It is plain data, so that it goes with a job to an isolated process."""

    database: str
    token: int

    def note(self, job: Job[Any], report: Report) -> None:
        _running_writer()
        with _lock:
            unsaved[job] = self.database, report

    def store(self, job: Job[Any], checkpoint: str) -> Future[None]:
        return _running_writer().add(self, job, checkpoint)


@contextlib.contextmanager
def writing(settings: Settings) -> Iterator[None]:
    """Handlers may report within it."""
    global _settings, _writer
    _settings = settings
    try:
        yield
    finally:
        with _lock:
            writer, _settings, _writer = _writer, None, None
        if writer:
            writer.stop()


async def flush(job: Job[Any]) -> None:
    """Lets an attempt's last report be stored before its outcome. It never raises, and a stop ends the wait."""
    if (entry := unsaved.get(job)) and _writer:
        flushed = asyncio.wrap_future(_writer.flush(entry[0]))
        if not job.cancelled:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([flushed], timeout=_TO_FLUSH)


async def uncommitted(job: Job[Any]) -> Exception | None:
    """The error, if any, of a handler that has called `job.complete` and returned. It never raises.

    An error is safe when in doubt, since a job whose transaction did commit is `done` whatever its outcome says.
    """
    assert isinstance(job._keeper, LeaseKeeper)
    try:
        committed = asyncio.wrap_future(_running_writer().look_up(job._keeper.database, UUID(job.id)))
    except (RuntimeError, OSError) as error:  # The system allows no more threads or files.
        return Unavailable(f"Whether `job.complete` has committed could not be looked up: {error}")
    deadline = time.monotonic() + _TO_LOOK_UP
    with contextlib.suppress(asyncio.CancelledError):
        while not (committed.done() or job.cancelled) and time.monotonic() < deadline:
            await asyncio.wait([committed], timeout=_RETRY_EVERY)
    if not committed.done():
        return Unavailable(
            "The database did not say whether `job.complete` has committed. If it has, the job is done."
        )
    return None if committed.result() else completing.not_committed()


def _running_writer() -> "_Writer":
    global _writer
    if _settings is None or forks.in_child:
        raise RuntimeError(
            "A job's progress and checkpoints can only come from the process that runs its handler."
        )
    if _writer is None:
        with _lock:
            _writer = _writer or contextvars.Context().run(_Writer, _settings)
    return _writer


class _Pending(Struct, eq=False):
    job: Job[Any]
    checkpoint: progress.Checkpoint
    stored: Future[None]
    deadline: float
    try_at: float = 0
    obstacle: str = "The database did not answer in time."


class _Writer:
    def __init__(self, settings: Settings) -> None:
        self._lease = settings.lease
        self._serials = itertools.count()
        self._loop = uvloop.new_event_loop()
        self._stopping = asyncio.Event()
        addresses = [Address(url) for url in settings.database_urls]
        self._outboxes = {address.name: _Outbox(address.name) for address in addresses}
        self._thread = threading.Thread(target=self._main, args=[addresses], name="progress", daemon=True)
        self._thread.start()

    def add(self, keeper: LeaseKeeper, job: Job[Any], value: str) -> Future[None]:
        checkpoint = progress.Checkpoint(UUID(job.id), job.fence, keeper.token, next(self._serials), value)
        pending = _Pending(job, checkpoint, _promise(), time.monotonic() + self._lease)
        self._loop.call_soon_threadsafe(self._outboxes[keeper.database].add, pending)
        return pending.stored

    def flush(self, database: str) -> Future[None]:
        self._loop.call_soon_threadsafe(self._outboxes[database].flush, flushed := _promise())
        return flushed

    def look_up(self, database: str, id: UUID) -> Future[bool]:
        committed: Future[bool] = _promise()
        self._loop.call_soon_threadsafe(self._outboxes[database].look_up, id, committed)
        return committed

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(_TO_STOP)

    def _main(self, addresses: list[Address]) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._write(addresses))
        except BaseException:
            log.exception("Checkpoints can no longer be stored.")
            os._exit(1)

    async def _write(self, addresses: list[Address]) -> None:
        databases = [Database(each, connections=1, timeout=min(self._lease / 4, 5)) for each in addresses]
        async with Loops() as loops:
            loops.run("overdue checkpoints", self._give_up)
            for database in databases:
                outbox = self._outboxes[database.name]
                loops.run(f"progress {database.name}", partial(outbox.step, database), outbox.alarm)
            await self._stopping.wait()
        for database in databases:
            database.close()
            for pending in list(self._outboxes[database.name].pending):
                self._outboxes[database.name].give_up(pending)

    async def _give_up(self) -> float:
        """A handler that was told to stop must do so before its lease ends, so its checkpoint has little time."""
        now = time.monotonic()
        for outbox in self._outboxes.values():
            for pending in list(outbox.pending):
                if pending.job.cancelled:
                    pending.deadline = min(pending.deadline, now + min(self._lease / 15, 2))
                if pending.deadline <= now:
                    outbox.give_up(pending)
        return _RETRY_EVERY


class _Outbox:
    """What waits to be written to one database. Only the writer's thread uses it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.alarm = Alarm()
        self.pending: dict[_Pending, None] = {}
        self._flushes: list[Future[None]] = []
        self._look_ups: list[tuple[UUID, Future[bool]]] = []
        self._report_at = 0.0

    def add(self, pending: _Pending) -> None:
        self.pending[pending] = None
        self.alarm.ring()

    def flush(self, flushed: Future[None]) -> None:
        self._flushes.append(flushed)
        self.alarm.ring()

    def look_up(self, id: UUID, committed: Future[bool]) -> None:
        self._look_ups.append((id, committed))
        self.alarm.ring()

    def give_up(self, pending: _Pending) -> None:
        self._settle(pending, Unavailable(f"The checkpoint may not have been stored. {pending.obstacle}"))

    async def step(self, database: Database) -> float:
        await self._save_checkpoints(database)
        if asked := self._look_ups.copy():
            completed = await progress.read_completed(database, [id for id, _ in asked])
            del self._look_ups[: len(asked)]
            for id, committed in asked:
                committed.set_result(id in completed)
        if self._flushes or time.monotonic() >= self._report_at:
            self._report_at = time.monotonic() + REPORT_EVERY
            flushes, self._flushes = self._flushes, []
            try:
                await self._save_reports(database)
            finally:
                for flushed in flushes:
                    flushed.set_result(None)
        return min([self._report_at, *(pending.try_at for pending in self._next())]) - time.monotonic()

    def _next(self) -> list[_Pending]:
        """The oldest checkpoint of each attempt."""
        oldest: dict[tuple[UUID, int], _Pending] = {}
        for pending in self.pending:
            oldest.setdefault(pending.checkpoint[:2], pending)
        return list(oldest.values())

    async def _save_checkpoints(self, database: Database) -> None:
        now = time.monotonic()
        if not (batch := [each for each in self._next() if each.try_at <= now][:_MOST_CHECKPOINTS]):
            return
        try:
            answers = await progress.save_checkpoints(database, [pending.checkpoint for pending in batch])
        except Unavailable:
            raise
        except Exception as error:
            for pending in batch:
                self._settle(pending, error)
            return
        for pending in batch:
            match answers[pending.checkpoint.serial]:
                case "stored":
                    self._settle(pending, None)
                case "stale":
                    self._settle(pending, _stale(pending.job))
                case "locked":
                    pending.try_at = time.monotonic() + _RETRY_EVERY
                    pending.obstacle = "An open transaction holds the job's row."

    async def _save_reports(self, database: Database) -> None:
        with _lock:
            batch = {job: entry for job, entry in unsaved.items() if entry[0] == self._name}
        if not batch:
            return
        try:
            latest = {
                (job.id, job.fence): report for job, (_, report) in batch.items()
            }  # A job can be copied.
            reports = [
                progress.JobProgress(UUID(id), fence, *report) for (id, fence), report in latest.items()
            ]
            await progress.save_progress(database, reports)
        except Unavailable:
            raise
        except Exception:
            log.exception("The progress of %d jobs cannot be stored.", len(batch))
        with _lock:
            for job, entry in batch.items():
                if unsaved[job] is entry:
                    del unsaved[job]

    def _settle(self, pending: _Pending, error: Exception | None) -> None:
        if pending in self.pending:  # Otherwise it was given up on meanwhile.
            del self.pending[pending]
            if error:
                pending.stored.set_exception(error)
            else:
                pending.stored.set_result(None)


def _promise() -> Future[Any]:
    """A future that its waiter cannot cancel."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


def _stale(job: Job[Any]) -> Conflict:
    return Conflict(
        f"The checkpoint was refused: this attempt no longer holds job {job.id}, which has ended or was taken back.",
        code="stale_attempt",
    )
