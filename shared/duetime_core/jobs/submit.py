"""Stores new jobs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Any, Literal
from uuid import UUID

import asyncpg
from msgspec import Struct

from duetime._wire import ids
from duetime._wire.jobs import FIXED_FIELDS, NewJob, Work
from duetime.errors import Unavailable
from duetime_core.db.address import NotConnected
from duetime_core.db.database import Database, Fetcher, NativeUUID, Session

IN_HALVES = 500
"""So many jobs are stored sooner by two connections, each with half of the shards."""

_fields_of = attrgetter(
    *("due.at", "due.delay", "asked_delay", "asked_jitter", "key_digest", "added_by", *FIXED_FIELDS),
    *(f"work.{name}" for name in Work.__struct_fields__),
)


def as_row(id: UUID, job: NewJob) -> tuple[Any, ...]:
    """For a parameter of the type `duetime.new_job`."""
    return (id, *_fields_of(job))


def is_key_wait(error: Unavailable) -> bool:
    """Whether `submit` timed out waiting for a key that another transaction holds.

    If so, it stored nothing.
    """
    return isinstance(error.__cause__, asyncpg.LockNotAvailableError)


def stored_nothing(error: Unavailable) -> bool:
    """Whether `submit` certainly stored nothing, so that jobs without a key may go to another database."""
    refused = asyncpg.InsufficientResourcesError | asyncpg.ReadOnlySQLTransactionError
    return isinstance(error.__cause__, NotConnected | refused)


@dataclass(eq=False, slots=True)
class Part:
    """One shard's part of one try of a request with an automatic key. See `auto_keys.py`."""

    digest: bytes


class Placed(Struct, gc=False):
    job: NewJob
    shard: int
    part: Part | None = None
    payloads: Sequence[str] = ()
    """If given, it stands for one job with each of these, and is submitted alone. It has no key or sequence."""


class Submitted(Struct, gc=False):
    id: UUID
    outcome: Literal["created", "existing", "conflict", "updated"]
    now: datetime
    claimed: bool = False
    """It was stored as claimed, so no dispatcher will publish its hint."""
    several: Sequence[UUID] = ()
    """For `payloads`: the id of each."""

    def ids(self) -> Sequence[UUID]:
        return self.several or (self.id,)


async def submit(
    database: Database, placed: Sequence[Placed], *, patience: float = 5, claim: bool = False
) -> list[Submitted]:
    """Stores the jobs in one commit, and answers in their order. Of two with one key, the first is made.

    `patience` is how long to wait for a key that another transaction is inserting. With `claim`, the caller takes
    over the hints of jobs that can start at once, and the answers say which those are.
    """
    if len(placed) > 1 and any(each.job.work.sequence and each.job.key for each in placed):
        return await database.transact(
            partial(submit_within, now=database.clock.now(), placed=placed, patience=patience, claim=claim)
        )
    wait = _as_timeout(patience)
    answers, taken = await _insert(database, database.clock.now(), placed, wait, claim)
    try:
        while taken and (free := await _compare(database, placed, answers, taken)):
            retried, taken = await database.transact(
                partial(_take_over, free=free, now=database.clock.now(), placed=placed, wait=wait)
            )
            answers = [retried.get(index, answer) for index, answer in enumerate(answers)]
    # The other jobs are already stored. Drop the cause, or `stored_nothing` would let the caller submit them
    # again.
    except Unavailable as error:
        raise Unavailable(error.detail) from None
    return answers


async def submit_within(
    session: Session, now: datetime, placed: Sequence[Placed], patience: float, claim: bool = False
) -> list[Submitted]:
    """`submit` in an open transaction.

    A job that takes over a cancelled job's key is stored after the others, and still keeps its place among them.
    """
    wait = _as_timeout(patience)
    answers, taken = await _insert(session, now, placed, wait, claim)
    while taken and (free := await _compare(session, placed, answers, taken)):
        retried, taken = await _take_over(session, free, now, placed, wait)
        answers = [retried.get(index, answer) for index, answer in enumerate(answers)]
        made = [
            answer.id
            for each, answer in zip(placed, answers, strict=True)
            if each.job.work.sequence and answer.outcome == "created"
        ]
        await session.fetch("move_to_back_of_sequences", ids=made)
    return answers


def _as_timeout(patience: float) -> str:
    return f"{round(patience * 1000)}ms"


async def _insert(
    database: Fetcher, now: datetime, placed: Sequence[Placed], wait: str, claim: bool = False
) -> tuple[list[Submitted], list[int]]:
    """Returns an answer for each job as if it was created, and the positions of those whose key was taken."""
    payloads, shards = placed[0].payloads, [each.shard for each in placed]
    assert not payloads or len(placed) == 1
    id_bytes = ids.new_id_bytes(now, shards * (len(payloads) or 1))
    job_ids: list[UUID] = list(map(NativeUUID, id_bytes))
    parts: defaultdict[Part | None, list[bytes]] = defaultdict(list)
    for index, each in enumerate(placed):
        parts[each.part] += id_bytes if payloads else [id_bytes[index]]
    [row] = await database.fetch(
        "insert_jobs",
        jobs=[(id, *_fields_of(each.job)) for id, each in zip(job_ids, placed, strict=False)],
        ids=b"".join(id_bytes).hex(",", 16) if payloads else "",
        payloads="\x01".join(payloads),
        shards=list(set(shards)),
        patience=wait,
        claim=claim,
        auto_keys=[part.digest for part in parts if part],
        auto_key_jobs=[b"".join(made) for part, made in parts.items() if part],
    )
    now, refused = row["now"], set(row["refused"])
    if payloads:
        return [Submitted(job_ids[0], "created", now, claim and not row["unclaimed"], job_ids)], []
    taken = [index for index, id in enumerate(job_ids) if id in refused] if refused else []
    if claim and (others := refused.union(row["unclaimed"])):
        return [Submitted(id, "created", now, id not in others) for id in job_ids], taken
    return [Submitted(id, "created", now, claim) for id in job_ids], taken


async def _compare(
    database: Fetcher, placed: Sequence[Placed], answers: list[Submitted], taken: list[int]
) -> dict[int, UUID | None]:
    """Corrects the answers at `taken`. Gives those that may have their key after all, each with the cancelled
    job that must give it up, or None if retention has freed it since.
    """
    # A statement of its own: the insert's snapshot may not show the key that it ran into.
    rows = await database.fetch(
        "read_key_holders", jobs=[as_row(answers[index].id, placed[index].job) for index in taken]
    )
    holders = {row["id"]: row for row in rows}
    free: dict[int, UUID | None] = {}
    for index in taken:
        answer = answers[index]
        if (holder := holders.get(answer.id)) is None:
            free[index] = None
        elif holder["cancelled"] and (placed[index].job.renews or not holder["same"]):
            free[index] = holder["job_id"]
        else:
            answer.id, answer.outcome = holder["job_id"], "existing" if holder["same"] else "conflict"
    return free


async def _take_over(
    session: Session, free: dict[int, UUID | None], now: datetime, placed: Sequence[Placed], wait: str
) -> tuple[dict[int, Submitted], list[int]]:
    """Moves keys from cancelled jobs to the new ones at `free`. It answers as `_insert` does, by position.

    It is one transaction, so that a late retry of a cancelled job's request never finds the key free.
    """
    cancelled = {placed[index].job.key_digest: id for index, id in free.items() if id}
    await session.fetch("release_keys", digests=list(cancelled), job_ids=list(cancelled.values()))
    indexes = list(free)
    answers, taken = await _insert(session, now, [placed[index] for index in indexes], wait)
    return dict(zip(indexes, answers, strict=True)), [indexes[position] for position in taken]
