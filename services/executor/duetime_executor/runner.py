"""Runs handlers, each in a slot of its own."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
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
        self.reserved = 0
        """Slots set aside for starts that are under way."""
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
        return self.concurrency - len(self._tasks) - self.reserved

    def close(self) -> None:
        """Stops the handlers, and hands back whatever starts from now on."""
        self._closed = True
        for attempt in self.attempts:
            attempt.stop("released")

    def launch(self, lease: Lease, rows: list[Row], report: Report) -> None:
        """Takes the answer to a start, whose rows have the columns of `started_columns`."""
        lane, now, started = lease.start.lane, lease.database.clock.time(), time.monotonic()
        lateness, create_task = metrics.lateness.labels(*lane), asyncio.get_running_loop().create_task
        may_run = self._keeper.may_run(lease) and not self._closed
        lease.unsettled += len(rows) - 1
        for row in rows:
            (
                id,
                fence,
                attempts,
                type,
                _,
                key,
                owner,
                run_at,
                scheduled_for,
                schedule_id,
                timeout,
                _,
                _,
                trace,
            ) = row
            if not may_run:
                report(Outcome(id, fence, lease.start.token, "released"))
            elif type not in self._handlers:
                waited = now - scheduled_for.timestamp()
                report(Outcome(id, fence, lease.start.token, *endings.unknown_type(row, waited)))
            else:
                schedule_id = schedule_id and str(schedule_id)
                job = Job(
                    str(id),
                    type,
                    None,
                    key,
                    owner,
                    lane.queue,
                    attempts,
                    fence,
                    run_at,
                    scheduled_for,
                    schedule_id,
                    trace,
                )
                attempt = lease.running[id] = Attempt(job, started + timeout if timeout else math.inf)
                self._tasks[attempt] = create_task(self._run(id, attempt, row, lease, report))
                lateness.observe(max(now - run_at.timestamp(), 0))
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
            ending = endings.returned(None if attempt.stop_reason else await call(job))
        except BaseException as error:  # Also SystemExit, and a cancellation that is the handler's own.
            ending = endings.raised(error, row)
        if attempt.stop_reason:
            ending = endings.stopped(attempt.stop_reason, row)
        del lease.running[id], self._tasks[attempt]
        attempt.task = None
        report(Outcome(id, fence, lease.start.token, *ending))
        metrics.duration.labels(lease.start.lane.queue, type).observe(time.monotonic() - began)
        if tracer and span:
            tracer.ended(span, ending[0], ending[2])
        if ending[2]:
            log.warning("%s", ending[2].partition("\n")[0], extra={"outcome": ending[0]})
        if not self._telling:
            self._telling = True
            asyncio.get_running_loop().call_soon(self.tell_free)

    def tell_free(self) -> None:
        self._telling = False
        for listener in self.on_free:
            listener()
