"""Shard leases, and the claims by which a dispatcher reads jobs ahead to publish their hints.

A claim does not give a job to an executor. That is a start, in `starts.py`.
"""

from collections.abc import AsyncIterator, Iterable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from duetime._wire.lanes import Lane
from duetime_core.db.bookmark import Position
from duetime_core.db.database import Database, Row

BATCH = 2000


class Claims(NamedTuple):
    rows: list[Row]
    """With the columns of `claim_columns`, nearest first."""
    last: Position | None
    """Where to go on from, if there may be more."""


class HintReaders(NamedTuple):
    any: bool
    """Whether any dispatcher or executor uses Kafka."""
    lanes: dict[Lane, int]
    """The lanes in which a hint is enough to start a job, each with its number of executors."""


async def hint_readers(database: Database) -> HintReaders:
    rows = await database.fetch("read_hint_readers")
    lanes = {Lane(row["queue"], row["urgency"]): row["executors"] for row in rows if row["queue"]}
    return HintReaders(bool(rows), lanes)


async def lease_shards(database: Database, dispatcher: str) -> frozenset[int]:
    """The leases last as long as the dispatcher's row in `processes`."""
    return frozenset(row["shard"] for row in await database.fetch("lease_shards", name=dispatcher))


async def claim(database: Database, shards: Iterable[int], after: Position, until: datetime) -> Claims:
    rows = await database.fetch(
        "claim", shards=mask(shards), after_at=after.at, after_id=after.id, until=until, limit=BATCH
    )
    return Claims(rows, _last(rows))


async def claimed_earlier(
    database: Database, shards: Iterable[int], lane: Lane, since: datetime, until: datetime
) -> AsyncIterator[list[Row]]:
    """Yields jobs that the shards' previous dispatchers claimed, and whose hints may never have been sent."""
    after: Position | None = Position(since)
    while after:
        rows = await database.fetch(
            "read_claimed",
            shards=mask(shards),
            after_at=after.at,
            after_id=after.id,
            until=until,
            limit=BATCH,
            **lane._asdict(),
        )
        yield [row for row in rows if row["wanted"]]
        after = _last(rows)


def mask(shards: Iterable[int]) -> int:
    """Packs shard numbers into a signed 64-bit integer, with one bit for each shard."""
    return int.from_bytes(sum(1 << shard for shard in shards).to_bytes(8), signed=True)


def _last(rows: list[Row]) -> Position | None:
    return Position(rows[-1]["run_at"], UUID(bytes=rows[-1]["id_bytes"])) if len(rows) == BATCH else None
