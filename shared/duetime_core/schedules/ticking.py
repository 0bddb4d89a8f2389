"""Advances schedules: each slot's job or skip is stored with the schedule's progress, under its lock."""

import logging
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import attrgetter, itemgetter
from typing import NamedTuple
from uuid import UUID

import asyncpg
import msgspec

from duetime._wire.lanes import Lane
from duetime._wire.schedules import Timing
from duetime.errors import Invalid, Unavailable
from duetime_core.db.bookmark import Bookmark, Position
from duetime_core.db.database import Database, Fetcher, Row, Session, as_json
from duetime_core.db.notices import Due
from duetime_core.jobs.claims import mask
from duetime_core.jobs.finishes import Death, Finished
from duetime_core.jobs.outcomes import storable
from duetime_core.schedules import parking
from duetime_core.schedules.rules.progress import Parked, Progress, Unfinished
from duetime_core.schedules.rules.ticks import Skip, SlotJob, Tick
from duetime_core.schedules.tick_size import TickSize

BATCH = 500
BATCH_BYTES = 4 * 1024 * 1024
"""Of payloads copied into new jobs by one transaction. Schedules beyond that are left to the next tick."""

_RETRY_BROKEN = timedelta(minutes=5)
_RETRY_LOCKED = timedelta(milliseconds=100)
_PROGRESS = itemgetter(*Progress.__struct_fields__)
_TIMING = itemgetter(*Timing.__struct_fields__)
_UNFINISHED = itemgetter(*Unfinished.__struct_fields__)
_PARKED = itemgetter(*(f"parked_{name}" for name in Parked.__struct_fields__))

log = logging.getLogger("duetime.schedules")


@dataclass(slots=True)
class State:
    """All that a tick needs to know of a schedule."""

    progress: Progress
    timing: Timing
    unfinished: Unfinished | None
    parked: Parked | None
    now: datetime
    expires_after: float | None
    payload_bytes: int
    skips: list[Skip] = field(default_factory=list)
    """Skipped by an edit, and stored along with the tick's own."""
    triggered_job: UUID | None = None
    is_new: bool = False
    """Its progress has no row yet."""


@dataclass(slots=True)
class Dispatch:
    """What only a dispatcher's tick does."""

    claim_in: Iterable[int] = ()
    """The shards whose new jobs are stored as claimed."""
    early: bool = False
    """The schedules are part of a crowd."""
    claimed: list[Row] = field(default_factory=list)
    ended: Finished = field(default_factory=Finished)
    catching_up: bool = False


class Ticked(NamedTuple):
    schedules: int
    due: Due
    more: bool
    """Whether further schedules may be waiting already."""
    ended: Finished
    """The runs that were waiting for a retry, and died because their next slot came."""
    claimed: list[Row]
    """With the columns of `claim_columns`. Only the caller can publish their hints."""
    catching_up: bool = False
    """Whether a schedule owes another slot, as soon as its new job has started."""


async def tick_waking(
    database: Database,
    shards: Collection[int],
    bookmark: Bookmark,
    size: TickSize | None = None,
    *,
    claim: bool = False,
) -> Ticked:
    """Advances one batch of the schedules whose wake-up time has come. It may `claim` the new jobs of `shards`."""

    async def lock(session: Session, limit: int) -> list[Row]:
        with bookmark.scan() as after:
            return await session.fetch(
                "lock_waking_schedules",
                shards=mask(shards),
                after_at=after.at,
                after_id=after.id,
                limit=limit,
            )

    now = database.clock.now()
    ticked, last = await tick_batch(database, lock, size or TickSize(), shards if claim else ())
    if last:
        bookmark.reached(*last)
    else:
        bookmark.exhausted(now)
    return ticked


async def tick_batch(
    database: Database,
    lock: Callable[[Session, int], Awaitable[list[Row]]],
    size: TickSize,
    claim_in: Collection[int],
    *,
    early: bool = False,
) -> tuple[Ticked, Position | None]:
    """Advances the schedules that `lock` gives, up to a limit. If it reaches that, it also answers the last one."""
    limit, rows = size.limit, list[Row]()

    async def tick(session: Session) -> Ticked:
        rows[:] = await lock(session, limit)
        if not rows:
            return Ticked(0, Due(), more=False, ended=Finished(), claimed=[])
        waking = [row["id"] for row in rows]
        states = await read_states(session, waking)
        dispatch = Dispatch(claim_in, early)
        due = await advance(session, [states[id] for id in waking if id in states], dispatch)
        left = sum(state.progress.wake_at == state.now for state in states.values())
        more = len(rows) == limit or left > 0
        return Ticked(len(rows) - left, due, more, dispatch.ended, dispatch.claimed, dispatch.catching_up)

    began = time.monotonic()
    try:
        ticked = await database.transact(tick)
    except Unavailable as error:
        if rows and _is_timeout(error):
            size.timed_out(len(rows))
            if limit == 1:  # The batch cannot get smaller, so the other schedules go first.
                await database.fetch("send_to_back", id=rows[0]["id"])
        raise
    size.succeeded(len(rows), time.monotonic() - began)
    return ticked, Position(rows[-1]["wake_at"], rows[-1]["id"]) if len(rows) == limit else None


async def deliver_wakeups(database: Database, bookmark: Bookmark) -> int:
    now = database.clock.now()
    with bookmark.scan() as after:
        [row] = await database.fetch("deliver_wakeups", after=after.at, limit=BATCH)
    bookmark.took(row["count"], BATCH, row["latest"], now)
    return int(row["count"])


async def lock(session: Session, schedule_ids: list[UUID]) -> None:
    await session.fetch("lock_schedules", ids=schedule_ids)


async def withdraw(session: Session, schedule_ids: list[UUID]) -> None:
    """Locks schedules and withdraws the jobs that they made ahead. Unless they are deleted, `advance` must follow.

    Edited jobs stay. Park them only after this, which waits for an edit that is under way.
    """
    await lock(session, schedule_ids)
    await session.fetch("withdraw_jobs", ids=schedule_ids)


async def reopen(session: Session, schedule_ids: list[UUID]) -> dict[UUID, State]:
    await withdraw(session, schedule_ids)
    return await read_states(session, schedule_ids)


async def make_way(session: Session, schedule_ids: list[UUID]) -> dict[UUID, State]:
    """As `reopen`, before an extra run: edited jobs that are not yet due are parked until they are."""
    await withdraw(session, schedule_ids)
    await parking.park_edited(session, schedule_ids, pausing=False)
    return await read_states(session, schedule_ids)


async def read_states(database: Fetcher, schedule_ids: list[UUID]) -> dict[UUID, State]:
    return {
        row["id"]: State(
            Progress(*_PROGRESS(row)),
            Timing(*_TIMING(row)),
            Unfinished(*_UNFINISHED(row)) if row["newest"] else None,
            Parked(*_PARKED(row)) if row["parked_due_at"] else None,
            row["now"],
            row["expires_after"],
            row["payload_bytes"],
        )
        for row in await database.fetch("read_states", ids=schedule_ids)
    }


async def advance(session: Session, states: Iterable[State], dispatch: Dispatch | None = None) -> Due:
    """Ticks schedules that this transaction has locked or created. Their states are changed in place.

    Without `dispatch`, a tick that would end a run is left to a dispatcher, which logs and counts the death.
    """
    jobs: list[SlotJob] = []
    skips: list[Skip] = []
    progress: list[Progress] = []
    awaited: dict[UUID, UUID] = {}
    states = list(states)
    ticks = _ticks_to_store(
        states, may_end_runs=dispatch is not None, early=bool(dispatch and dispatch.early)
    )
    dispatch = dispatch or Dispatch()
    due = await _clear_the_way(session, states, ticks, dispatch.ended)
    for state in states:
        if tick := ticks.get(state.progress.id):
            state.progress = tick.progress
            jobs += tick.jobs
            state.triggered_job = tick.triggered_job
            dispatch.catching_up |= tick.catches_up
            if tick.awaits_end and tick.unfinished:
                awaited[tick.unfinished.newest] = state.progress.id
        progress.append(state.progress)
        skips += tick.skips if tick else state.skips
    jobs.sort(key=lambda job: job.id.int)  # So that they lie on disk in the order in which they start.
    rows = await session.fetch(
        "save_ticks",
        **_by_field(SlotJob, jobs, prefix="job_"),
        **_by_field(Progress, progress) | {"pauses": [_array_text(each.pauses) for each in progress]},
        is_new=[state.is_new for state in states],
        claim_in=mask(dispatch.claim_in),
        skips=as_json(skips),
        awaited=list(awaited),
        awaiting=list(awaited.values()),
    )
    for row in rows:
        due.add(Lane(row["queue"], row["urgency"]), row["run_at"])
    dispatch.claimed += [row for row in rows if row["claimed"]]
    return due


def _by_field(
    kind: type[msgspec.Struct], items: Sequence[msgspec.Struct], prefix: str = ""
) -> dict[str, list[object]]:
    return {prefix + name: list(map(attrgetter(name), items)) for name in kind.__struct_fields__}


def _array_text(times: list[datetime] | None) -> str | None:
    """Postgres has no array of arrays that differ in length."""
    return None if times is None else f"{{{','.join(map(datetime.isoformat, times))}}}"


def _ticks_to_store(states: list[State], *, may_end_runs: bool, early: bool) -> dict[UUID, Tick]:
    """A schedule that is left out, as when its jobs do not fit, stays as it is and wakes again at once."""
    ticks, room = {}, BATCH_BYTES
    for state in states:
        if tick := _tick(state, early):
            if (size := len(tick.jobs) * state.payload_bytes) > room or (
                tick.ends_retries and not may_end_runs
            ):
                state.progress.wake_at = state.now
            else:
                ticks[state.progress.id], room = tick, room - size
    return ticks


async def _clear_the_way(
    session: Session, states: list[State], ticks: dict[UUID, Tick], ended: Finished
) -> Due:
    """Ends retries and unparks jobs as the ticks ask. Where a job has just changed, it drops that tick."""
    due, failed = Due(), set[UUID]()
    if ending := [id for id, tick in ticks.items() if tick.ends_retries]:
        failed = set(ending)
        for row in await session.fetch("end_retries", ids=ending):
            if row["id"] is None:
                failed.remove(row["schedule_id"])
            else:
                ended.by_type["dead", row["queue"], row["type"]] += 1
                ended.deaths.append(Death(row["id"], row["type"], row["error"]))
    if turns := {tick.unparked: id for id, tick in ticks.items() if tick.unparked}:
        for job_id, (lane, run_at) in (await parking.unpark(session, list(turns))).items():
            due.add(lane, run_at)
            del turns[job_id]
        failed.update(turns.values())
    for state in states:
        if state.progress.id in failed:
            del ticks[state.progress.id]
            state.progress.wake_at = state.now + _RETRY_LOCKED
    return due


def _is_timeout(error: Unavailable) -> bool:
    return isinstance(error.__cause__, TimeoutError | asyncpg.QueryCanceledError)


def _tick(state: State, early: bool) -> Tick | None:
    """A schedule that cannot be computed is flagged and tried again later, in case an upgrade mends it."""
    progress = state.progress
    try:
        advanced = msgspec.structs.replace(progress)
        tick = Tick(
            state.timing,
            advanced,
            state.unfinished,
            state.now,
            state.expires_after,
            state.parked,
            early=early,
        )
        tick.skips += state.skips
        tick.run()
    except (Invalid, ArithmeticError, ValueError) as error:
        if progress.error is None:
            log.error("A schedule cannot be computed: %s", error, extra={"schedule_id": str(progress.id)})
        progress.error, progress.wake_at = storable(str(error)), state.now + _RETRY_BROKEN
        if progress.paused_at:
            progress.silent_at = None
        return None
    return tick
