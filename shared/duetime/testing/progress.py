"""Keeps a job's progress, its checkpoint and its completion in memory."""

from collections.abc import Callable
from concurrent.futures import Future
from datetime import datetime
from typing import Any

from msgspec import Raw

from duetime import _connections
from duetime._calling.completing import encode_result, not_committed
from duetime._calling.progress import CheckingKeeper, Report
from duetime._wire.records import Progress
from duetime.errors import Conflict
from duetime.job import Job
from duetime.testing.transactions import not_rolled_back


class MemoryKeeper(CheckingKeeper):
    report: Report | None = None
    stored: str | None = None
    stale: bool = False
    completed: bool = False
    result: Any = None
    stands: Callable[[], bool] | None = None
    """Whether the transaction of `complete` has not rolled back. None if its driver does not show that."""

    def note(self, job: Job[Any], report: Report) -> None:
        self.report = report

    def store(self, job: Job[Any], checkpoint: str) -> Future[None]:
        if self.stale:
            raise _stale(job)
        self.stored = checkpoint
        durable: Future[None] = Future()
        durable.set_result(None)
        return durable

    def complete(self, job: Job[Any], connection: Any, result: Any) -> None:
        _connections.require_blocking(connection, "job.acomplete")
        self._complete(job, connection, result)

    async def acomplete(self, job: Job[Any], connection: Any, result: Any) -> None:
        _connections.require_async(connection, "job.complete")
        self._complete(job, connection, result)

    def _complete(self, job: Job[Any], connection: Any, result: Any) -> None:
        encode_result(result)
        if self.stale or self.has_committed():
            raise _stale(job)
        self.completed, self.result, self.stands = True, result, not_rolled_back(connection)

    def has_committed(self) -> bool:
        """Whether `complete` is known to have."""
        return self.stands is not None and self.stands()

    def result_or(self, returned: Any) -> Any:
        if self.stands is not None and not self.stands():
            raise not_committed()
        return self.result if self.completed else returned

    def changes(self, now: datetime) -> dict[str, Any]:
        """To the fields of the job's record."""
        changes: dict[str, Any] = {}
        if self.report:
            done, total, message = self.report
            changes["progress"] = Progress(
                _shown(done), None if total is None else _shown(total), message, now
            )
        if self.stored:
            changes["checkpoint"] = Raw(self.stored)
        return changes


def _stale(job: Job[Any]) -> Conflict:
    detail = f"Job {job.id} was completed already, or was taken back from this attempt."
    return Conflict(detail, code="stale_attempt")


def _shown(amount: float) -> int | float:
    return int(amount) if amount.is_integer() else amount
