"""Stores new jobs."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Literal
from uuid import UUID

import asyncpg
from msgspec import Struct

from duetime.errors import Unavailable
from duetime.model import ids
from duetime.model.jobs import NewJob, Work
from duetime.store.address import NotConnected
from duetime.store.database import Database, NativeUUID

_fields_of = attrgetter(
    *("due.at", "due.delay", "owner", "traceparent", "key", "key_digest", "fingerprint"),
    *(f"work.{name}" for name in Work.__struct_fields__),
)


def is_key_wait(error: Unavailable) -> bool:
    """Whether `submit` ran out of patience. If so, it stored nothing."""
    return isinstance(error.__cause__, asyncpg.LockNotAvailableError)


def stored_nothing(error: Unavailable) -> bool:
    """Whether `submit` certainly stored nothing, so that jobs without a key may go to another database."""
    refused = asyncpg.InsufficientResourcesError | asyncpg.ReadOnlySQLTransactionError
    return isinstance(error.__cause__, NotConnected | refused)


class Placed(Struct, gc=False):
    job: NewJob
    shard: int


class Submitted(Struct, gc=False):
    id: UUID
    outcome: Literal["created", "existing", "conflict"]
    now: datetime


async def submit(database: Database, placed: Sequence[Placed], *, patience: float = 5) -> list[Submitted]:
    """Stores the jobs in one commit, and answers in their order. Of two with one key, the first is made.

    `patience` is how long to wait for a key that another transaction is inserting.
    """
    jobs, shards = [each.job for each in placed], [each.shard for each in placed]
    job_ids = list(map(NativeUUID, ids.new_id_bytes(database.clock.now(), shards)))
    [(now, refused)] = await database.fetch(
        "insert_jobs",
        jobs=[(id, *_fields_of(job)) for id, job in zip(job_ids, jobs, strict=True)],
        shards=list(set(shards)),
        patience=f"{round(patience * 1000)}ms",
    )
    answers = [Submitted(id, "created", now) for id in job_ids]
    if not refused:
        return answers
    refused = set(refused)
    taken = [index for index, id in enumerate(job_ids) if id in refused]
    try:
        # A statement of its own: the first one's snapshot may not show the key that it ran into.
        rows = await database.fetch("read_keys", digests=[jobs[index].key_digest for index in taken])
        holders = {digest: (job_id, fingerprint) for digest, job_id, fingerprint in rows}
        for index in taken:
            if holder := holders.get(jobs[index].key_digest):
                same = holder[1] == jobs[index].fingerprint
                answers[index] = Submitted(holder[0], "existing" if same else "conflict", now)
            else:  # Freed since, by a cancel.
                [answers[index]] = await submit(database, [placed[index]], patience=patience)
    except Unavailable as error:  # The other jobs are stored, so its cause must not invite a second try.
        raise Unavailable(error.detail) from None
    return answers
