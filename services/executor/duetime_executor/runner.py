"""Runs handlers, each in a slot of its own."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from duetime.app import Bound
from duetime.job import Job
from duetime.model.outcomes import Outcome
from duetime.store.database import Row
from duetime.telemetry import logs, traces
from duetime_executor import endings, metrics
from duetime_executor.keeper import Keeper
from duetime_executor.leases import Attempt, Lease

log = logging.getLogger("duetime.executor")

Report = Callable[[Outcome], None]


class Runner:
    def __init__(self, handlers: dict[str, Bound], concurrency: int, keeper: Keeper) -> None:
        self._handlers, self._keeper = handlers, keeper
        self.types = sorted(handlers)
        self.concurrency = concurrency
        self._reserved = 0
        self.on_free: list[Callable[[], None]] = []
        self._tasks: dict[Attempt, asyncio.Task[None]] = {}
        self._telling = self._closed = False
        metrics.slots.set(concurrency)
        metrics.running.set_function(self._tasks.__len__)

    @property
    def attempts(self) -> list[Attempt]:
        return list(self._tasks)

    def running(self) -> int:
        return len(self._tasks)

    def free(self) -> int:
        return self.concurrency - len(self._tasks) - self._reserved

    @contextmanager
    def reserving(self, slots: int) -> Iterator[None]:
        """Sets slots aside while a start is under way."""
        self._reserved += slots
        try:
            yield
        finally:
            self._reserved -= slots
            self._tell_free_soon()

    def close(self) -> None:
        """Stops the handlers, and hands back whatever starts from now on."""
        self._closed = True
        for attempt in self.attempts:
            attempt.stop("released")

    def launch(self, lease: Lease, rows: list[Row], report: Report) -> None:
        """Takes the answer to a start. What cannot run, for want of a lease or a slot, is handed back."""
        lane, now, started = lease.start.lane, lease.database.clock.time(), time.monotonic()
        lateness, create_task = metrics.lateness.labels(*lane), asyncio.get_running_loop().create_task
        room = self.free() if self._keeper.may_run(lease) and not self._closed else 0
        lease.unsettled += len(rows) - 1
        for row in rows:
            id, job, timeout = row[0], _job(row, lane.queue), row[10]
            if len(lease.running) >= room:
                report(Outcome(id, job.fence, lease.start.token, "released"))
            elif job.type not in self._handlers:
                waited = now - job.scheduled_for.timestamp()
                report(Outcome(id, job.fence, lease.start.token, *endings.unknown_type(row, waited)))
            else:
                attempt = lease.running[id] = Attempt(job, started + timeout if timeout else math.inf)
                self._tasks[attempt] = create_task(self._run(id, attempt, row, lease, report))
                lateness.observe(max(now - job.run_at.timestamp(), 0))
        if lease.running:
            self._keeper.cover(lease)

    async def _run(self, id: UUID, attempt: Attempt, row: Row, lease: Lease, report: Report) -> None:
        job = attempt.job
        type, fence, began = job.type, job.fence, time.monotonic()
        decode, call = self._handlers[type]
        logs.subject.set(attempt)
        attempt.task = self._tasks[attempt]
        tracer = traces.tracer
        span = tracer and tracer.attempt(id.bytes, job, lease.start.lane.urgency, lease.database.clock)
        try:
            job.payload = decode(row[4])
            result = None if attempt.stop_reason else await call(job)
            stop = attempt.stop_reason
            ending = endings.stopped(stop, row, None) if stop else endings.returned(result)
        except BaseException as error:  # Also SystemExit, and a cancellation that is the handler's own.
            stop = attempt.stop_reason
            ending = endings.stopped(stop, row, error) if stop else endings.raised(error, row)
        del lease.running[id], self._tasks[attempt]
        attempt.task = None
        report(Outcome(id, fence, lease.start.token, *ending))
        metrics.duration.labels(lease.start.lane.queue, type).observe(time.monotonic() - began)
        if tracer and span:
            tracer.ended(span, ending[0], ending[2])
        if ending[2]:
            log.warning("%s", ending[2].partition("\n")[0], extra={"outcome": ending[0]})
        self._tell_free_soon()

    def _tell_free_soon(self) -> None:
        """Once for all the slots that come free in one turn of the loop."""
        if not self._telling:
            self._telling = True
            asyncio.get_running_loop().call_soon(self._tell_free)

    def _tell_free(self) -> None:
        self._telling = False
        for listener in self.on_free:
            listener()


def _job(row: Row, queue: str) -> Job[Any]:
    """The row has the columns of `started_columns`. The payload is decoded later, within the attempt."""
    id, fence, attempt, type, _, key, owner, run_at, scheduled_for, schedule, _, _, _, traceparent = row
    schedule = schedule and str(schedule)
    return Job(
        str(id), type, None, key, owner, queue, attempt, fence, run_at, scheduled_for, schedule, traceparent
    )
