"""Stores new jobs among which are members of batches. `duetime.hold_batches` keeps the same rules for `enqueue`."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple
from uuid import UUID

from duetime._wire import batches as model
from duetime._wire.ids import shard_of
from duetime.errors import Unavailable
from duetime_core.batches import counts
from duetime_core.db.cluster import Store
from duetime_core.db.database import Database, Fetcher, Row, Session
from duetime_core.jobs.submit import Placed, Submitted, submit_within

_TRIES = 5


class _Known(NamedTuple):
    """What was read before the transaction, most of it in other databases."""

    gates: dict[UUID, int]
    """For each batch whose home is elsewhere, its gate's version before that home was asked."""
    batches: list[Row]
    running: set[tuple[UUID, UUID]]
    """The jobs named in `added_by` that are running, each with its batch."""
    finished: set[UUID]
    """The batches that had finished before `running` was read."""


async def submit(
    store: Store, database: Database, placed: Sequence[Placed], *, patience: float = 5, claim: bool = False
) -> list[Submitted]:
    """As `jobs.submit`. Only a job that is made counts or is refused, so a request can be repeated at any time."""
    homes = store.group({each.job.batch for each in placed if each.job.batch}, shard_of)
    here = homes.pop(database, [])
    finished: set[UUID] = set()
    for _ in range(_TRIES):
        running = await _running(store, {each.job.added_by for each in placed if each.job.added_by})
        known = _Known({id: 0 for ids in homes.values() for id in ids}, [], running, finished)
        if homes:
            known.gates.update(_versions(await database.fetch("read_batch_gates", ids=list(known.gates))))
        for home, ids in homes.items():
            known.batches.extend(await _hold(home, ids))
        if answers := await database.transact(
            partial(_submit, database, placed, patience, claim, here, known)
        ):
            return answers
    raise Unavailable("A batch keeps being checked for its end. Try again.")


async def _submit(
    database: Database,
    placed: Sequence[Placed],
    patience: float,
    claim: bool,
    here: list[UUID],
    known: _Known,
    session: Session,
) -> list[Submitted] | None:
    """None if a batch may have finished since something in `known` was read."""
    rows = await _hold(session, here) if here else []
    batches = {row["id"]: row for row in (*rows, *known.batches)}
    for id, owner in {(each.job.batch, each.job.owner) for each in placed if each.job.batch}:
        if id not in batches or batches[id]["owner"] != owner:
            raise model.refusal(id, "missing")
    finished = {id for id, batch in batches.items() if batch["status"] == "finished"}
    if known.running and not finished <= known.finished:
        known.finished.update(finished)
        return None
    if known.gates:
        await session.fetch("make_batch_gates", ids=list(known.gates))
        if _versions(await session.fetch("hold_batch_gates", ids=list(known.gates))) != known.gates:
            return None
    answers = await submit_within(session, database.clock.now(), placed, patience, claim)
    made = [
        (each.job.batch, each.job.added_by, job_id)
        for each, answer in zip(placed, answers, strict=True)
        if each.job.batch and answer.outcome == "created"
        for job_id in answer.ids()
    ]
    for id, added_by in {(id, added_by) for id, added_by, _ in made}:
        model.require_joinable(
            id,
            batches[id]["status"],
            cancelled=batches[id]["cancelled_at"] is not None,
            by_member=(added_by, id) in known.running,
        )
    await counts.count_new(session, {job_id: id for id, _, job_id in made})
    return answers


async def _hold(home: Fetcher, ids: list[UUID]) -> list[Row]:
    return await home.fetch("hold_batches", ids=ids)


async def _running(store: Store, ids: set[UUID]) -> set[tuple[UUID, UUID]]:
    return {
        (row["id"], row["batch"])
        for database, some in store.group(ids, shard_of).items()
        for row in await database.fetch("read_running_members", ids=some)
    }


def _versions(rows: list[Row]) -> dict[UUID, int]:
    return {row["batch_id"]: row["version"] for row in rows}
