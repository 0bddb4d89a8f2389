"""Advances schedules: each slot's job or skip is stored with the schedule's progress, under its lock."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

import msgspec

from duetime.errors import Invalid
from duetime.model.lanes import Lane
from duetime.model.outcomes import storable
from duetime.model.progress import Progress, Unfinished
from duetime.model.schedules import Timing
from duetime.model.ticks import Skip, SlotJob, Tick
from duetime.store.bookmark import Bookmark
from duetime.store.claims import mask
from duetime.store.database import Database, Fetcher, Row, Session, as_json
from duetime.store.notices import Due

BATCH = 500

_RETRY_BROKEN = timedelta(minutes=5)
_TIMING_FROM = len(Progress.__struct_fields__)
_UNFINISHED_FROM = _TIMING_FROM + len(Timing.__struct_fields__)

log = logging.getLogger("duetime.schedules")


@dataclass(slots=True)
class State:
    """All that a tick needs to know of a schedule."""

    progress: Progress
    timing: Timing
    unfinished: Unfinished | None
    now: datetime
    expires_after: float | None
    skips: list[Skip] = field(default_factory=list)
    """Skipped by an edit, and stored along with the tick's own."""
    triggered_job: UUID | None = None


async def tick_waking(database: Database, shards: Iterable[int], bookmark: Bookmark) -> tuple[int, Due]:
    """Advances one batch of the schedules whose wake-up time has come, and counts them."""

    async def tick(session: Session) -> tuple[list[Row], Due]:
        with bookmark.scan() as after:
            rows = await session.fetch(
                "lock_waking_schedules",
                shards=mask(shards),
                after_at=after.at,
                after_id=after.id,
                limit=BATCH,
            )
        if not rows:
            return rows, Due()
        return rows, await advance(session, (await read_states(session, [id for _, id in rows])).values())

    now = database.clock.now()
    rows, due = await database.transact(tick)
    if len(rows) == BATCH:
        bookmark.reached(*rows[-1])
    else:
        bookmark.exhausted(now)
    return len(rows), due


async def deliver_wakeups(database: Database, bookmark: Bookmark) -> int:
    now = database.clock.now()
    with bookmark.scan() as after:
        [(count, latest)] = await database.fetch("deliver_wakeups", after=after.at, limit=BATCH)
    if count == BATCH:
        bookmark.reached(latest)
    else:
        bookmark.exhausted(now)
    return int(count)


async def reopen(session: Session, schedule_ids: list[UUID]) -> dict[UUID, State]:
    """Locks schedules and withdraws the jobs that they made ahead. `advance` must follow."""
    await session.fetch("lock_schedules", ids=schedule_ids)
    await session.fetch("withdraw_jobs", ids=schedule_ids)
    return await read_states(session, schedule_ids)


async def read_states(database: Fetcher, schedule_ids: list[UUID]) -> dict[UUID, State]:
    return {
        row[0]: State(
            Progress(*row[:_TIMING_FROM]),
            Timing(*row[_TIMING_FROM:_UNFINISHED_FROM]),
            Unfinished(*row[_UNFINISHED_FROM:-2]) if row[_UNFINISHED_FROM] else None,
            *row[-2:],
        )
        for row in await database.fetch("read_states", ids=schedule_ids)
    }


async def advance(session: Session, states: Iterable[State]) -> Due:
    """Ticks schedules that this transaction has locked or created. Their states are changed in place."""
    jobs: list[SlotJob] = []
    skips: list[Skip] = []
    progress: list[Progress] = []
    awaited: dict[UUID, UUID] = {}
    for state in states:
        tick = _tick(state)
        progress.append(state.progress)
        skips += tick.skips if tick else state.skips
        if tick:
            jobs += tick.jobs
            state.triggered_job = tick.triggered_job
            if tick.awaits_end and tick.unfinished:
                awaited[tick.unfinished.newest] = state.progress.id
    rows = await session.fetch(
        "save_ticks",
        jobs=as_json(jobs),
        skips=as_json(skips),
        progress=as_json(progress),
        awaited=list(awaited),
        awaiting=list(awaited.values()),
    )
    return Due((Lane(queue, urgency), run_at) for queue, urgency, run_at in rows)


def _tick(state: State) -> Tick | None:
    """A schedule that cannot be computed is flagged and tried again later, in case an upgrade mends it."""
    before = msgspec.structs.replace(state.progress)
    try:
        tick = Tick(state.timing, state.progress, state.unfinished, state.now, state.expires_after)
        tick.skips += state.skips
        tick.run()
    except (Invalid, ArithmeticError, ValueError) as error:
        if before.error is None:
            log.error("A schedule cannot be computed: %s", error, extra={"schedule_id": str(before.id)})
        state.progress = msgspec.structs.replace(
            before, error=storable(str(error)), wake_at=state.now + _RETRY_BROKEN
        )
        if before.paused_at:
            state.progress.silent_at = None
        return None
    return tick
