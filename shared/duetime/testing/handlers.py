"""Runs handlers as an executor would: within the lifespan and middleware, on a payload read from JSON."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any, TypedDict, TypeVar, Unpack, cast

import msgspec

from duetime._calling import dead_hooks, log_fields
from duetime._calling.progress import encode_checkpoint, read_checkpoint
from duetime._wire import encoding, fields, ids
from duetime._wire.records import Attempt, Backoff, JobRecord
from duetime.app import App, Bound, running
from duetime.job import Job, PermanentError, Snooze, current
from duetime.testing.progress import MemoryKeeper

Payload = TypeVar("Payload")


class JobFields(TypedDict, total=False):
    id: str
    key: str | None
    owner: str
    group: str | None
    queue: str
    attempt: int
    fence: int
    run_at: datetime
    scheduled_for: datetime
    schedule_id: str | None
    traceparent: str | None
    cancelled: bool
    stale: bool
    """Makes `complete` and `checkpoint` raise `Conflict`, as if the job had been taken back."""
    checkpointed: Any
    max_attempts: int
    batch: str | None
    previous_result: Any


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
    keeper = MemoryKeeper(stale=values.pop("stale", False))
    job = Job(type=type, payload=payload, _keeper=keeper, **cast(dict[str, Any], values))
    if job.checkpointed is not None:
        job.checkpointed = read_checkpoint(encode_checkpoint(job.checkpointed))
    return job


class Handlers:
    """An app whose lifespan is open."""

    def __init__(self, bound: dict[str, Bound]) -> None:
        self._bound = bound

    async def run(self, type: str, payload: Any = None, **given: Unpack[JobFields]) -> Any:
        """Makes one attempt, and gives what the handler returns or raises what it raises.

        So `Snooze`, `Retry` and `PermanentError` come out as they are. The last is also what a payload gives
        that does not fit the handler's `Job[Model]`. If the attempt kills the job, the app's `on_dead` hook runs first.
        """
        return await self._run(type, payload, MemoryKeeper(stale=given.get("stale", False)), given)

    async def _run(self, type: str, payload: Any, keeper: MemoryKeeper, given: JobFields) -> Any:
        if type not in self._bound:
            way_out = fields.suggestion(type, self._bound) if self._bound else "The app has none."
            raise fields.invalid("type", f"{fields.shown(type)} has no handler. {way_out}")
        handler = self._bound[type]
        stored = fields.payload("payload", encoding.to_json(payload, "payload"))
        job: Job[Any] = make_job(type, None, **given)
        job._keeper = keeper
        outer = current.set(job)
        try:
            job.payload = handler.decode(stored)
            return keeper.result_or(await handler.call(job))
        except Snooze:
            raise
        except Exception as error:
            hook = self._bound.get(dead_hooks.ON_DEAD + type)
            is_fatal = isinstance(error, PermanentError) or job.attempt >= job.max_attempts
            if hook and is_fatal and not keeper.has_committed():
                left = {"checkpoint": given.get("checkpointed")} | keeper.changes(datetime.now(UTC))
                record = msgspec.structs.replace(_dead(job, stored, error), **left)
                dead = hook.decode(msgspec.json.encode(record).decode())
                hook_job = make_job(
                    dead_hooks.ON_DEAD + type, dead, owner=job.owner, queue=job.queue, group=job.group
                )
                current.set(hook_job)
                await hook.call(hook_job)
            raise
        finally:
            current.reset(outer)


def _dead(job: Job[Any], payload: str, error: Exception) -> JobRecord:
    now, text = datetime.now(UTC), f"{type(error).__name__}: {error}".removesuffix(": ")
    outcome = "rejected" if isinstance(error, PermanentError) else "failed"
    last = Attempt(
        attempt=job.attempt, executor="test", started_at=now, finished_at=now, outcome=outcome, error=text
    )
    shared = (
        "id",
        "type",
        "key",
        "owner",
        "group",
        "queue",
        "run_at",
        "scheduled_for",
        "schedule_id",
        "attempt",
        "max_attempts",
        "batch",
    )
    return JobRecord(
        status="dead",
        payload=payload,
        urgency="normal",
        created_at=job.scheduled_for,
        started_at=now,
        finished_at=now,
        expires_after=None,
        timeout=None,
        backoff=Backoff(0, 0),
        error=text,
        attempts=[last],
        **{name: getattr(job, name) for name in shared},
    )


@asynccontextmanager
async def started(app: App) -> AsyncIterator[Handlers]:
    """Opens the app's lifespan once, for several jobs."""
    log_fields.add_to_records()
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
