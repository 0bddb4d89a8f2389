"""Runs handlers, each in a slot and a task of its own."""

import asyncio
import math
import sys
import time
from asyncio import Task
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from duetime._calling.progress import read_checkpoint
from duetime._wire.trace_context import TraceContext
from duetime.app import Bound
from duetime.job import Job
from duetime_core.db.database import Row
from duetime_core.jobs.outcomes import Outcome
from duetime_core.jobs.starts import Extras
from duetime_core.runtime.garbage import collector
from duetime_core.telemetry import activity, traces
from duetime_core.telemetry.metrics import Series
from duetime_executor import metrics
from duetime_executor.leases.heartbeat import Heartbeat
from duetime_executor.leases.held import HeldAttempt, Lease
from duetime_executor.running import endings, progress
from duetime_executor.running.calling import HandlerCaller
from duetime_executor.running.pool import Pool

AT_ONCE = 128
"""Tasks are made a few at a time, so that each runs while it is still in the processor's cache.

It is above the default concurrency, so that a whole start passes to the handlers' threads, and back, in one go.
"""

_ALIKE = itemgetter(slice(11, 16))
"""Of `started_columns`. What follows from these is worked out once for neighbouring rows that share them."""

Report = Callable[[Outcome], None]


class Runner:
    def __init__(
        self,
        handlers: dict[str, Bound],
        concurrency: int,
        threads: int,
        heartbeat: Heartbeat,
        caller: HandlerCaller,
        pool: Pool,
    ) -> None:
        self._handlers, self._heartbeat, self._concurrency = handlers, heartbeat, concurrency
        self.caller, self._pool = caller, pool
        pool.on_wait = self._tell_free_soon
        self._free_threads = (
            threads if any(each.threaded and not each.isolated for each in handlers.values()) else concurrency
        )
        self.types = sorted(handlers)
        self.on_free: list[Callable[[], None]] = []
        self.attempts: set[HeldAttempt] = set()
        self.stuck: set[HeldAttempt] = set()
        """Those that were told to stop and have not."""
        self.started = 0
        self._reserved = self._taken = 0
        self._most = sys.maxsize
        self._telling = self._closed = False
        metrics.slots.set(concurrency)
        metrics.running.set_function(self.running)

    def running(self) -> int:
        return len(self.attempts)

    def busy(self) -> int:
        return len(self.attempts - self.stuck)

    def free(self) -> int:
        """A job's type is not known until it has started, so each one that is taken needs a free thread too.

        After a crash, suspects that wait for a process of their own could fill every slot. So they get extra room.
        """
        extra = min(self._pool.waiting_suspects, self._concurrency)
        slots = self._concurrency - self._taken - len(self.attempts) + extra
        return min(slots, self._free_threads, self._most - self.started) - self._reserved

    def limit(self, taken: int, most: int | None) -> None:
        """Leaves `taken` slots to other processes, and starts no more than `most` jobs in all."""
        self._taken, self._most = taken, most or sys.maxsize
        self._tell_free_soon()

    @contextmanager
    def reserving(self, slots: int) -> Iterator[None]:
        """Sets slots aside for jobs that are on their way."""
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

    async def launch(self, lease: Lease, rows: list[Row], report: Report) -> None:
        """Takes the answer to a start. What cannot run, for want of a lease or a slot, is handed back."""
        lease.unsettled += len(rows) - 1
        for first in range(0, len(rows), AT_ONCE):
            if first:
                with self.reserving(min(len(rows) - first, max(self.free(), 0))):
                    await asyncio.sleep(0)
            some = rows[first : first + AT_ONCE]
            room = max(self.free(), 0) if self._heartbeat.may_run(lease) and not self._closed else 0
            self._start(lease, some[:room], report)
            for row in some[room:]:
                report(Outcome(row["id"], row["fence"], lease.start.token, "not_called"))

    def _start(self, lease: Lease, rows: list[Row], report: Report) -> None:
        """This and `_run` are most of what a short job costs, so they read the columns by position."""
        queue, now, started = lease.start.lane.queue, lease.database.clock.time(), time.monotonic()
        loop, running, hold = asyncio.get_running_loop(), lease.running, self.attempts.add
        lateness = metrics.lateness.labels(*lease.start.lane)
        has_factory = loop.get_task_factory() is not None
        keeper = progress.LeaseKeeper(lease.database.name, lease.start.token)
        self.started += len(rows)
        for (type, owner, due, could_start_at, suspect), alike in groupby(rows, _ALIKE):
            if not (handler := self._handlers.get(type)):
                for row in alike:
                    ending = endings.unknown_type(row, now - (row["first_due"] or due))
                    report(Outcome(row["id"], row["fence"], lease.start.token, *ending))
                continue
            run_at, count = _instant(due), 0
            alone, durations = handler.isolated or suspect, metrics.duration.labels(queue, type)
            for row in alike:
                id, fence, number, key, slot, schedule, trace, most, group, timeout, extras = row[:11]
                job = Job(
                    id := str(id), type, None, key, owner, queue, number, fence, run_at,
                    run_at if slot is None else _instant(slot), schedule and str(schedule),
                    trace, False, most, group,
                )  # fmt: skip
                job._keeper = keeper
                plain = extras is None or _add_extras(job, Extras(*extras))
                attempt = running[id] = HeldAttempt(job, started + timeout if timeout else math.inf)
                run = self._run(attempt, row, lease, report, handler, alone, plain, durations)
                hold(attempt)
                if has_factory:
                    self._heartbeat.cover(lease)  # The app's factory may run the handler at once.
                    attempt.task = loop.create_task(run, name=type)
                else:  # The loop would make the same task at nearly twice the cost.
                    attempt.task = Task(run, loop=loop, name=type)
                count += 1
            if handler.threaded and not alone:
                self._free_threads -= count
            late = max(now - (could_start_at or due), 0)
            lateness.observe(late, count)
            activity.note_start(owner, late, count)
        if running:
            self._heartbeat.cover(lease)

    async def _run(
        self,
        attempt: HeldAttempt,
        row: Row,
        lease: Lease,
        report: Report,
        handler: Bound,
        alone: bool,
        plain: bool,
        durations: Series,
    ) -> None:
        id, job, start, began = row[0], attempt.job, lease.start, time.monotonic()
        name, fence = job.id, job.fence  # The handler could change the job.
        if not self._heartbeat.may_run(lease):  # A handler that went first has blocked the loop.
            attempt.stop("released")
        else:
            lease.note_begun(id.bytes)
        if attempt.task is None:  # A factory runs it before giving the task.
            attempt.task = asyncio.current_task()
        attempt.began = True
        if job.traceparent:
            job.traceparent, job.tracestate, job.baggage = TraceContext.read(job.traceparent)
        tracer = traces.tracer
        span = tracer and tracer.attempt(
            id.bytes,
            job,
            start.lane.urgency,
            lease.database.clock.time() - (row["could_start_at"] or row["due"]),
        )
        threaded = handler.threaded
        if alone:
            kind, stored, error_text, delay = await self._pool.call(attempt, row, lease, handler.max_memory)
        else:
            kind, stored, error_text, delay = await self.caller.call(handler, attempt, row)
            self._free_threads += threaded
            if progress.unsaved:
                await progress.flush(job)
        del lease.running[name]
        self.attempts.remove(attempt)
        attempt.task = None
        report(Outcome(id, fence, start.token, kind, stored, error_text, delay, plain))
        durations.observe(time.monotonic() - began)
        if tracer and span:
            tracer.ended(span, "timed_out" if kind == "stuck" else kind, error_text)
        if not threaded:
            collector.check()
        if not self._telling:
            self._tell_free_soon()

    def _tell_free_soon(self) -> None:
        """Reports free slots once for each turn of the event loop, however many came free."""
        if not self._telling:
            self._telling = True
            asyncio.get_running_loop().call_soon(self._tell_free)

    def _tell_free(self) -> None:
        self._telling = False
        for listener in self.on_free:
            listener()


def _add_extras(job: Job, extras: Extras) -> bool:
    """Says whether the job is plain."""
    job.batch, job.previous_result = extras.batch, extras.previous_result
    if extras.checkpoint:
        job.checkpointed = read_checkpoint(extras.checkpoint)
    return extras.plain


@lru_cache(maxsize=16)
def _instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
