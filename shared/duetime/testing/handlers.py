"""Runs handlers as an executor would: within the lifespan and middleware, on a payload read from JSON."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any, TypedDict, TypeVar, Unpack

from duetime.app import App, Bound, running
from duetime.client import encoding
from duetime.job import Job
from duetime.model import fields, ids

Payload = TypeVar("Payload")


class JobFields(TypedDict, total=False):
    id: str
    key: str | None
    owner: str
    queue: str
    attempt: int
    fence: int
    run_at: datetime
    scheduled_for: datetime
    schedule_id: str | None
    traceparent: str | None
    cancelled: bool


def make_job(type: str, payload: Payload, **given: Unpack[JobFields]) -> Job[Payload]:
    """A job on its first attempt, due now, for calling a handler directly. The payload is left as it is."""
    now = datetime.now(UTC)
    due = given.get("run_at") or given.get("scheduled_for") or now
    attempt = given.get("attempt", 1)
    usual: JobFields = {
        "id": str(*ids.new_ids(now, [0])),
        "key": None,
        "owner": "default",
        "queue": "default",
    }
    values = usual | {"attempt": attempt, "fence": attempt, "run_at": due, "scheduled_for": due} | given
    return Job(type=type, payload=payload, **values)


class Handlers:
    """An app whose lifespan is open."""

    def __init__(self, bound: dict[str, Bound]) -> None:
        self._bound = bound

    async def run(self, type: str, payload: Any = None, **given: Unpack[JobFields]) -> Any:
        """Makes one attempt, and gives what the handler returns or raises what it raises.

        So `Snooze`, `Retry` and `PermanentError` come out as they are. The last is also what a payload gives
        that does not fit the handler's `Job[Model]`.
        """
        if type not in self._bound:
            way_out = fields.suggestion(type, self._bound) if self._bound else "The app has none."
            raise fields.invalid("type", f"{fields.shown(type)} has no handler. {way_out}")
        decode, call = self._bound[type]
        stored = fields.payload("payload", encoding.to_json(payload, "payload"))
        return await call(make_job(type, decode(stored), **given))


@asynccontextmanager
async def started(app: App) -> AsyncIterator[Handlers]:
    """Opens the app's lifespan once, for several jobs."""
    async with running(app) as bound:
        yield Handlers(bound)


async def arun(app: App, type: str, payload: Any = None, **given: Unpack[JobFields]) -> Any:
    """`Handlers.run`, in a lifespan of its own."""
    async with started(app) as handlers:
        try:
            return await handlers.run(type, payload, **given)
        except Exception as error:  # In an executor, no job's error reaches the lifespan.
            failure = error
    raise failure


def run(app: App, type: str, payload: Any = None, **given: Unpack[JobFields]) -> Any:
    """`arun` for a test with no event loop."""
    return asyncio.run(arun(app, type, payload, **given))
