"""The fleet's counters, summed in short buckets for the live charts."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from duetime.store.cluster import Store
from duetime.store.database import Database

BUCKET = 5
KEPT = timedelta(minutes=15)


def bucket_of(time: float) -> datetime:
    return datetime.fromtimestamp(time // BUCKET * BUCKET, UTC)


async def add(database: Database, at: datetime, counts: Mapping[str, int]) -> None:
    await database.fetch(
        "add_activity", at=at, counters=list(counts), counts=list(counts.values()), forget_before=at - KEPT
    )


async def read(store: Store, since: datetime, until: datetime) -> dict[datetime, Counter[str]]:
    """A bucket in which nothing happened is empty."""
    found = await store.on_each(lambda database: database.fetch("read_activity", since=since, until=until))
    buckets: dict[datetime, Counter[str]] = defaultdict(Counter)
    for rows in found.values():
        for at, counter, count in rows:
            buckets[at][counter] += count
    return buckets
