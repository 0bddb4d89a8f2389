"""Calls a handler for a job, with all that goes around it: log fields, Sentry's scope, and the report of a failure."""

import asyncio
import contextlib

from duetime._calling import django_connections, forks
from duetime._wire.payloads import read_any
from duetime.app import Bound
from duetime.job import current
from duetime_core.db.database import Row
from duetime_core.jobs.outcomes import SPENDING
from duetime_core.telemetry import failures
from duetime_executor.leases.held import HeldAttempt
from duetime_executor.running import endings, progress, sentry
from duetime_executor.running.endings import Ending
from duetime_executor.running.handed_off import HandedOff, handed_off


class HandlerCaller:
    """Make it once the app's lifespan is open, since that may be where Sentry is set up."""

    def __init__(self) -> None:
        self.failures = failures.FailureLog()
        self._mending: asyncio.Task[None] | None = None
        self._sentry = sentry.is_set_up()
        if self._sentry:
            sentry.ignore_logger(
                failures.log.name
            )  # Sentry would turn this logger's error lines into a second event for each dead job.
        self.call = self._call_in_scope if self._sentry else self._call
        """Await it in a task of its own. It never raises, and returns once all of the attempt's threads have ended."""

    async def _call_in_scope(self, handler: Bound, attempt: HeldAttempt, row: Row) -> Ending:
        with sentry.scope_of(attempt.job):
            return await self._call(handler, attempt, row)

    async def _call(self, handler: Bound, attempt: HeldAttempt, row: Row) -> Ending:
        job, work = attempt.job, HandedOff()
        if attempt.stop_reason:
            return endings.not_called(attempt.stop_reason, row)
        current.set(job)
        handed_off.set(work)
        result = error = None
        try:
            job.payload = handler.decode(row["payload"])
            if job.previous_result is not None:  # It is still the stored text.
                job.previous_result = read_any(job.previous_result)
            if not attempt.stop_reason:
                result = await handler.call(job)
        except BaseException as raised:  # Also SystemExit, and a cancellation that is the handler's own.
            error = raised
        if forks.in_child:
            forks.end_child(error)
        if work.abandoned and (error is not None or attempt.stop_reason):
            await work.cancel_abandoned()
        work.closed = True
        if work.threads:
            await work.wait_for_threads()
        if job._awaits_commit and error is None and not attempt.stop_reason:
            error = await progress.uncommitted(job)
        if attempt.stop_reason:
            ending = endings.stopped(attempt.stop_reason, row, error)
        elif error is None and result is None:
            return endings.DONE
        else:
            ending = endings.returned(result) if error is None else endings.raised(error, row)
        try:
            if ending[2]:
                self._report(row, ending, None if attempt.stop_reason else error)
                if not handler.threaded and django_connections.in_use():
                    self._mend_django()
        finally:
            # If the app raises one exception object again and again, its traceback would collect the frames of
            # every attempt.
            if error is not None:
                BaseException.with_traceback(error, None)
            # The exception's traceback refers to this frame, and that cycle would keep the handler's locals
            # in memory.
            del error
        return ending

    def _report(self, row: Row, ending: Ending, error: BaseException | None) -> None:
        kind, _, text, _ = ending
        assert text
        dead = kind == "rejected" or (kind in SPENDING and row["attempt"] >= row["max_attempts"])
        # The app's own log handlers and filters run here, and the job needs its outcome whatever they raise.
        with contextlib.suppress(Exception):
            if kind not in SPENDING:
                failures.log.warning("%s", text.partition("\n")[0], extra={"outcome": kind})
                return
            if dead and self._sentry:
                sentry.report_death(row["type"], kind, text, error)
            self.failures.add(row["type"], text, error, dead=dead, outcome=kind)

    def _mend_django(self) -> None:
        """In the background, as Django's one thread for async code may be busy with another job's query."""
        if self._mending is None or self._mending.done():
            self._mending = asyncio.create_task(django_connections.close_broken_async_connections())
