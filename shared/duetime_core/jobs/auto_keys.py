"""An automatic key covers one request, so that a client which got no answer can send it again.

A request may be several commits, in several databases. So each shard's part of it has a row of its own, which is
stored with its jobs and moves with them. A second try puts each job in the same shard. If a part is there already,
the insert fails whole, and is made again without that part.
"""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import islice
from uuid import UUID

import asyncpg

from duetime._wire.ids import SHARDS
from duetime._wire.jobs import NewJob
from duetime_core.db.bookmark import Bookmark
from duetime_core.db.database import Database, NativeUUID
from duetime_core.jobs.submit import IN_HALVES, Part, Placed, Submitted

KEPT_FOR = timedelta(hours=1)
"""By the database's clock. Clients stop trying after half of it."""

BATCH = 2000
_TIME = slice(6)
"""The bytes of a version 7 UUID that hold its time."""


def digest(key: UUID, owner: str, body: bytes) -> bytes:
    """Another owner's request, or another body, is another request whatever its key."""
    hashed = hashlib.sha256(b"%b%b\n" % (key.bytes, owner.encode()))
    hashed.update(body)
    return key.bytes[_TIME] + hashed.digest()[:15]


def place(jobs: Sequence[NewJob], request: bytes) -> list[Placed]:
    """Gives each job its shard, and those that have no key their part. `request` is a `digest`.

    Every API process must choose the same shards, including one of another version during an upgrade.
    """
    first, second = _spare_shards(len(jobs), request)
    parts: dict[int, Part] = {}
    placed, middle = [], len(jobs) // 2
    for index, job in enumerate(jobs):
        if (shard := job.shard()) is None:
            shard = first if index < middle else second
        if job.key is None and shard not in parts:
            parts[shard] = Part(request + bytes([shard]))
        placed.append(Placed(job, shard, parts[shard] if job.key is None else None))
    return placed


def place_alike(job: NewJob, payloads: Sequence[str], request: bytes) -> list[Placed]:
    """As `place`, for a job with each of the payloads."""
    first, second = _spare_shards(len(payloads), request)
    middle = len(payloads) // 2
    shares = {first: payloads} if first == second else {first: payloads[:middle], second: payloads[middle:]}
    return [Placed(job, shard, Part(request + bytes([shard])), some) for shard, some in shares.items()]


def _spare_shards(count: int, request: bytes) -> tuple[int, int]:
    """For the first and the second half of a request's jobs, where they have no shard of their own."""
    if count < IN_HALVES:
        return request[-1] % SHARDS, request[-1] % SHARDS
    first = request[-1] % (SHARDS // 2)
    return first, first + SHARDS // 2


def is_repeat(error: Exception) -> bool:
    return isinstance(error, asyncpg.UniqueViolationError) and error.table_name == "auto_keys"


async def stored_earlier(database: Database, placed: Sequence[Placed]) -> dict[int, Submitted]:
    """The answers for the jobs that an earlier try has stored, by position."""
    parts = {each.part for each in placed if each.part}
    rows = await database.fetch("read_auto_keys", digests=[part.digest for part in parts])
    found = {row["digest"]: row["job_ids"] for row in rows}
    ids = {part: _unpacked(found[part.digest]) for part in parts if part.digest in found}
    now, answers = database.clock.now(), {}
    for index, each in enumerate(placed):
        if each.part and each.part in ids:
            made = list(islice(ids[each.part], len(each.payloads) or 1))
            answers[index] = Submitted(made[0], "existing", now, several=made if each.payloads else ())
    return answers


def _unpacked(ids: bytes) -> Iterator[UUID]:
    return (NativeUUID(ids[start : start + 16]) for start in range(0, len(ids), 16))


async def expire(database: Database, bookmark: Bookmark) -> bool:
    """Removes one batch of old keys. Returns whether there may be more."""
    with bookmark.scan() as after:
        [row] = await database.fetch("expire_auto_keys", after=after.at, kept_for=KEPT_FOR, limit=BATCH)
    return bookmark.took(row["count"], BATCH, row["last"], row["until"])
