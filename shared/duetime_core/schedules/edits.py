"""Creates, edits, pauses, triggers and deletes schedules. Each change ends with a tick, in one transaction."""

import itertools
from collections.abc import Callable, Sequence
from datetime import datetime
from uuid import UUID

from msgspec import structs

from duetime._wire import ids
from duetime._wire.filters import JobMatch
from duetime._wire.jobs import Work, require_same_sequence
from duetime._wire.records import ItemResult, JobRecord, ScheduleRecord
from duetime._wire.requests import ScheduleEdit
from duetime._wire.schedules import Definition, NewSchedule, Timing, edited
from duetime.errors import Conflict
from duetime_core.db.cluster import Store
from duetime_core.db.database import Database, Row, Session, as_json
from duetime_core.jobs import edits as job_edits
from duetime_core.jobs import reads as job_reads
from duetime_core.schedules import parking, ticking
from duetime_core.schedules import reads as schedule_reads
from duetime_core.schedules.rules import changes

_BATCH = 1000

Revision = Callable[[Row, Definition], tuple[Definition, bytes | None]]
"""From a schedule's row and definition to the one it should have, and that request's fingerprint."""


async def create(store: Store, requests: Sequence[NewSchedule], *, update: bool) -> list[ItemResult]:
    """Answers in the requests' order. With `update`, a schedule whose name is taken replaces that one."""
    shards = await _shards_for(store, requests)
    wanted = dict(zip(ids.new_ids(store.now(), shards), requests, strict=True))
    results: dict[UUID, ItemResult] = {}
    for database, group in store.group(wanted, ids.shard_of).items():
        while pending := list(itertools.islice((id for id in group if id not in results), _BATCH)):
            results |= await _create_batch(database, {id: wanted[id] for id in pending}, update)
    return [results[id] for id in wanted]


async def edit(store: Store, id: UUID, owner: str | None, request: ScheduleEdit) -> ScheduleRecord:
    await schedule_reads.get(store, id, owner)
    await _revise(store.for_id(id), [id], lambda _, old: (edited(old, request, store.now()), None))
    return await schedule_reads.get(store, id, owner)


async def set_paused(database: Database, schedule_ids: list[UUID], *, paused: bool) -> int:
    async def switch(session: Session) -> int:
        await ticking.withdraw(session, schedule_ids)
        if paused:
            await parking.park_edited(session, schedule_ids, pausing=True)
        else:
            overlapping = await parking.overlapping(session, schedule_ids)
            await parking.unpark_all(session, overlapping, paused=[])
        states = (await ticking.read_states(session, schedule_ids)).values()
        changed = sum((state.progress.paused_at is not None) != paused for state in states)
        for state in states:
            changes.set_paused(state.progress, paused, state.now)
        await ticking.advance(session, states)
        return changed

    return await database.transact(switch)


async def delete(store: Store, id: UUID, owner: str | None) -> ScheduleRecord:
    """A job that is due or running is left to finish, and parked ones are cancelled. Answers it as it was."""

    async def remove(session: Session) -> None:
        await ticking.withdraw(session, [id])
        await parking.park_edited(session, [id], pausing=True)
        await job_edits.cancel_all(session, await parking.parked_jobs(session, id), "waiting")
        await session.fetch("delete_schedule", id=id)

    schedule = await schedule_reads.get(store, id, owner)
    await store.for_id(id).transact(remove)
    return structs.replace(schedule, next_run_at=None, next_runs=[])


async def trigger(store: Store, id: UUID, owner: str | None) -> JobRecord | None:
    """Answers the extra run's job, or None if it will be made when the unfinished run ends."""

    async def add_run(session: Session) -> JobRecord | None:
        if not (state := (await ticking.make_way(session, [id])).get(id)):
            raise schedule_reads.not_found(id)
        if state.unfinished and state.timing.overlap == "skip":
            raise Conflict(
                f"Schedule {id} has an unfinished run, job {state.unfinished.newest}, and its overlap policy is "
                "`skip`. Wait for that job, or cancel it.",
                code="overlap",
            )
        state.progress.triggered = True
        await ticking.advance(session, [state])
        if state.progress.error:
            raise Conflict(f"Schedule {id} cannot be computed: {state.progress.error}", code="broken")
        if state.triggered_job is None:
            return None
        return (await job_reads.read(session, [state.triggered_job], JobMatch()))[state.triggered_job]

    await schedule_reads.get(store, id, owner)
    return await store.for_id(id).transact(add_run)


async def _shards_for(store: Store, requests: Sequence[NewSchedule]) -> list[int]:
    """A request goes where its name is held. Otherwise its sequence chooses the shard, and then its name."""
    names = [(new.owner, new.name) for new in requests if new.name is not None]
    held: dict[tuple[str, str | None], int] = {}
    if names and len(store.databases) > 1:
        answers = await store.on_each(lambda database: schedule_reads.named(database, names))
        for new in requests:
            if new.name is not None and new.definition.work.sequence:
                home = store.for_shard(schedule_reads.shard_of_name(new.owner, new.name))
                if home not in answers:  # It may hold the name, so the request must fail while it is away.
                    answers[home] = await schedule_reads.named(home, names)
        held = {name: ids.shard_of(each.id) for found in answers.values() for name, each in found.items()}
    spare, shards = store.any_shards(), []
    for new in requests:
        if sequence := new.definition.work.sequence:
            shard = ids.shard_of_sequence(new.owner, sequence)
        else:
            shard = next(spare) if new.name is None else schedule_reads.shard_of_name(new.owner, new.name)
        shards.append(shard if new.name is None else held.setdefault((new.owner, new.name), shard))
    return shards


async def _create_batch(
    database: Database, wanted: dict[UUID, NewSchedule], update: bool
) -> dict[UUID, ItemResult]:
    """Leaves out one whose name was taken and has been freed since."""

    async def insert(session: Session) -> list[UUID]:
        now = database.clock.now()
        rows = [
            _row(
                id,
                new.definition,
                new.fingerprint,
                owner=new.owner,
                name=new.name,
                created_at=now,
                updated_at=now,
            )
            for id, new in wanted.items()
        ]
        shards = list({ids.shard_of(id) for id in wanted})
        created = [
            row["id"]
            for row in await session.fetch("insert_schedules", schedules=as_json(rows), shards=shards)
        ]
        await ticking.advance(session, [_first_state(id, wanted[id].definition, now) for id in created])
        return created

    results = {id: ItemResult(str(id), "created") for id in await database.transact(insert)}
    if not (taken := {id: new for id, new in wanted.items() if id not in results}):
        return results
    by_name = await schedule_reads.named(database, [(new.owner, new.name) for new in taken.values()])
    holders = {
        id: by_name[new.owner, new.name] for id, new in taken.items() if (new.owner, new.name) in by_name
    }
    updated: set[UUID] = set()
    if update:
        last = {holder.id: taken[id] for id, holder in holders.items()}
        updated = await _revise(database, list(last), lambda row, _: _replacement(last[row["id"]]))
    for id, holder in holders.items():
        if holder.id in updated:
            results[id] = ItemResult(str(holder.id), "updated")
        else:
            same = update or holder.fingerprint == taken[id].fingerprint
            results[id] = ItemResult(str(holder.id), "existing" if same else "conflict")
    return results


async def _revise(database: Database, schedule_ids: list[UUID], revision: Revision) -> set[UUID]:
    """Returns the schedules that changed. The others are not written, and keep their next slot."""

    async def revise(session: Session) -> set[UUID]:
        await ticking.lock(session, schedule_ids)
        changed: dict[UUID, tuple[Definition, bytes | None]] = {}
        with_new_work: list[UUID] = []
        paused: list[UUID] = []
        for row in await schedule_reads.stored(session, schedule_ids):
            old = _definition(row)
            new, fingerprint = revision(row, old)
            require_same_sequence("job.sequence", old.work.sequence, new.work.sequence)
            if (new.timing, new.work) != (old.timing, old.work) or new.paused not in (None, old.paused):
                changed[row["id"]] = new, fingerprint
                if old.paused if new.paused is None else new.paused:
                    paused.append(row["id"])
            if new.work != old.work:
                with_new_work.append(row["id"])
        if changed:
            await _apply(session, changed, with_new_work, paused)
        return set(changed)

    return await database.transact(revise)


async def _apply(
    session: Session,
    changed: dict[UUID, tuple[Definition, bytes | None]],
    with_new_work: list[UUID],
    paused: list[UUID],
) -> None:
    await ticking.withdraw(session, list(changed))
    overlapping = [id for id, (definition, _) in changed.items() if definition.timing.overlap == "allow"]
    await parking.park_edited(session, paused, pausing=True)
    await parking.unpark_all(session, overlapping, paused=paused)
    states = await ticking.read_states(session, list(changed))
    await session.fetch(
        "update_schedules", schedules=as_json([_row(id, *new) for id, new in changed.items()])
    )
    await session.fetch("update_waiting_jobs", ids=with_new_work)
    for id, (definition, _) in changed.items():
        _change(states[id], definition)
    coming = [ids.slot_id(id, slot) for id, state in states.items() if (slot := state.progress.next_slot)]
    for row in await session.fetch("read_known_jobs", ids=coming):
        state = states[row["schedule_id"]]
        changes.pass_over(state.progress, state.timing)
    await ticking.advance(session, states.values())


def _replacement(new: NewSchedule) -> tuple[Definition, bytes]:
    return new.definition, new.fingerprint


def _first_state(id: UUID, definition: Definition, now: datetime) -> ticking.State:
    progress = changes.begin(id, definition.timing, now)
    changes.set_paused(progress, bool(definition.paused), now)
    work = definition.work
    return ticking.State(
        progress, definition.timing, None, None, now, work.expires_after, work.size(), is_new=True
    )


def _change(state: ticking.State, new: Definition) -> None:
    state.skips = changes.retime(state.progress, state.timing, new.timing, state.now)
    state.timing, state.expires_after = new.timing, new.work.expires_after
    state.payload_bytes = new.work.size()
    if new.paused is not None:
        changes.set_paused(state.progress, new.paused, state.now)


def _definition(row: Row) -> Definition:
    timing = Timing(*[row[name] for name in Timing.__struct_fields__])
    return Definition(timing, Work.of(row), row["paused"])


def _row(id: UUID, definition: Definition, fingerprint: bytes | None, **more: object) -> dict[str, object]:
    bytea = fingerprint and f"\\x{fingerprint.hex()}"
    return (
        {"id": id, "fingerprint": bytea, **more}
        | structs.asdict(definition.timing)
        | structs.asdict(definition.work)
    )
