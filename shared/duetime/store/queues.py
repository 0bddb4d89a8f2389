"""Counts what is on each queue, and pauses queues."""

from datetime import datetime, timedelta
from typing import NamedTuple

from duetime.model.records import JobCounts, QueueRecord
from duetime.store.cluster import Store
from duetime.store.database import Database, Row, as_json

CAP = 100_000
"""Counting stops here for each lane, and for each queue's dead jobs."""

_MOST_GROUPS = 3000
_MOST_TYPES = 1000


class Survey(NamedTuple):
    queues: dict[str, QueueRecord]
    partial: bool


class _Seen(NamedTuple):
    counts: list[Row]
    pauses: list[Row]
    served: list[Row]


async def survey(store: Store) -> Survey:
    """Every queue that has jobs, has been served or has been paused."""

    async def look(database: Database) -> _Seen:
        limits = {"cap": CAP, "most_groups": _MOST_GROUPS}
        counts = await database.fetch("count_live_jobs", **limits) + await database.fetch(
            "count_dead_jobs", **limits
        )
        return _Seen(counts, await database.fetch("read_queues"), await database.fetch("read_served_queues"))

    queues: dict[str, QueueRecord] = {}

    def queue(name: str) -> QueueRecord:
        return queues.setdefault(name, QueueRecord(name=name))

    views = (await store.on_each(look)).values()
    for view in views:
        for row in view.counts:
            record = queue(row["queue"])
            record.capped |= row["capped"]
            _add(record, row)
            if row["type"] in record.types or len(record.types) < _MOST_TYPES:
                _add(record.types.setdefault(row["type"], JobCounts()), row)
        for served, executors in view.served:
            queue(served).executors = max(queue(served).executors, executors)
    for row in _latest([view.pauses for view in views]):
        queue(row["name"]).paused = row["paused"]
    return Survey(dict(sorted(queues.items())), partial=len(views) < len(store.databases))


async def set_paused(store: Store, name: str, paused: bool) -> None:
    """A database that is down gets the change from the others when it returns."""
    known = await store.on_each(lambda database: database.fetch("read_queues"))
    earlier: list[datetime] = [
        row["changed_at"] for row in _latest(list(known.values())) if row["name"] == name
    ]
    changed_at = max([store.now(), *[at + timedelta(microseconds=1) for at in earlier]])
    rows = as_json([{"name": name, "paused": paused, "changed_at": changed_at}])
    await store.on_each(lambda database: database.fetch("merge_queues", rows=rows))


async def copy_between_databases(store: Store) -> None:
    known = await store.on_each(lambda database: database.fetch("read_queues"))
    latest = _latest(list(known.values()))
    for database, rows in known.items():
        if missing := set(latest) - set(rows):
            await database.fetch("merge_queues", rows=as_json([dict(row) for row in missing]))


def _latest(copies: list[list[Row]]) -> list[Row]:
    rows = sorted((row for copy in copies for row in copy), key=lambda row: row["changed_at"])
    return list({row["name"]: row for row in rows}.values())


def _add(counts: JobCounts, row: Row) -> None:
    counts.waiting += row["waiting"]
    counts.due += row["due"]
    counts.running += row["running"]
    counts.dead += row["dead"]
    counts.lag_seconds = max(counts.lag_seconds, round(row["lag_seconds"], 3))
