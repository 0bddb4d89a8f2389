"""What a handler is given, and the exceptions by which it says what should happen next."""

from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Generic, Protocol

from msgspec import Struct
from typing_extensions import TypeVar

from duetime._time import parse_duration

Payload = TypeVar("Payload", default=Any)


class Keeper(Protocol):
    """Where an attempt's progress, checkpoints and completion go."""

    def progress(self, job: "Job[Any]", done: float, total: float | None, message: str | None) -> None: ...
    def checkpoint(self, job: "Job[Any]", value: Any) -> None: ...
    async def acheckpoint(self, job: "Job[Any]", value: Any) -> None: ...
    def complete(self, job: "Job[Any]", connection: Any, result: Any) -> None: ...
    async def acomplete(self, job: "Job[Any]", connection: Any, result: Any) -> None: ...


class Job(Struct, Generic[Payload], eq=False):
    """One attempt at a job. A handler that takes a `Job[Model]` gets its payload validated as `Model`."""

    id: str
    """The same for every attempt. Delivery is at least once, so dedupe on it."""
    type: str
    payload: Payload
    key: str | None
    owner: str
    queue: str
    attempt: int
    """Counts from 1."""
    fence: int
    """Higher for every start. A system downstream can refuse a lower one than it has seen."""
    run_at: datetime
    """When this attempt was due."""
    scheduled_for: datetime
    """When the job was first due, or its schedule's slot. Retries never change it."""
    schedule_id: str | None = None
    traceparent: str | None = None
    cancelled: bool = False
    """Set when the handler must stop. An async one is also cancelled; a plain `def` should poll this."""
    max_attempts: int = 20
    """A failure of the attempt with this number makes the job `dead`."""
    group: str | None = None
    """Whose work it is within its owner, such as a tenant."""
    batch: str | None = None
    """The id of the batch that it is a member of."""
    previous_result: Any = None
    """For a `then` job: the result of the job before it, or the id and the counts of its batch."""
    tracestate: str | None = None
    baggage: str | None = None
    """With `traceparent`, these are the submitter's W3C headers."""
    checkpointed: Any = None
    """The latest value given to `checkpoint`, by this attempt or an earlier one, as plain JSON."""
    _keeper: Keeper | None = None
    _awaits_commit: bool = False
    """`complete` has been called, so a handler that returns is done only if that transaction has committed."""

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Says how far the job has come. It only notes the values, so it may be called in a loop."""
        if self._keeper:
            self._keeper.progress(self, done, total, message)

    def checkpoint(self, value: Any) -> None:
        """Stores a value for the next attempt, and returns once it is durable. A stale attempt gets `Conflict`."""
        self._required_keeper().checkpoint(self, value)

    async def acheckpoint(self, value: Any) -> None:
        """`checkpoint` for an async handler."""
        await self._required_keeper().acheckpoint(self, value)

    def complete(self, connection: Any, result: Any = None) -> None:
        """If the connection's transaction commits, the job ends `done` with this result and never runs again.

        A stale attempt gets `Conflict` or an error at the commit, so the transaction's writes happen exactly once.
        If the handler returns and the transaction has not committed, the attempt fails.
        """
        self._required_keeper().complete(self, connection, result)

    async def acomplete(self, connection: Any, result: Any = None) -> None:
        """`complete` for the connections that `aenqueue` takes."""
        await self._required_keeper().acomplete(self, connection, result)

    def _required_keeper(self) -> Keeper:
        if self._keeper is None:
            raise RuntimeError("This job has nowhere to store anything. Make it with `testing.make_job`.")
        return self._keeper


current: ContextVar[Job[Any] | None] = ContextVar("duetime_job", default=None)
"""Whoever calls a handler sets it. An executor runs each job in a task of its own, so there it needs no reset."""


def current_job() -> Job[Any]:
    """The job that this code runs for, in a task, a handler, or anything that they call."""
    if (job := current.get()) is None:
        raise LookupError(
            "No job is running here. Submit the task, or run it with `duetime.testing`. "
            "A thread of your own needs the job passed to it."
        )
    return job


class PermanentError(Exception):
    """Raise it to end the job `dead` at once, because trying again cannot help."""


class Snooze(Exception):
    """Raise it to run the job again after `delay`. It spends no attempt.

    With `hold_limit`, no other job under this one's limit starts for that long either.
    """

    hold_limit = False

    def __init__(self, delay: str | float | timedelta, *, hold_limit: bool = False) -> None:
        super().__init__(delay)
        self.hold_limit = hold_limit
        self.delay = parse_duration(delay)


class Retry(Exception):
    """Raise it to fail this attempt, and wait `after` in place of the backoff."""

    def __init__(self, reason: str, *, after: str | float | timedelta) -> None:
        super().__init__(reason)
        self.after = parse_duration(after)

    def __reduce__(self) -> tuple[Any, ...]:
        """The default leaves out `after`, and a process pool that cannot unpickle an error breaks."""
        return partial(type(self), after=self.after), self.args, self.__dict__
