"""Counts a batch's members without reading them.

A counter on the batch's row would make all finishers take turns. So each statement that adds or ends members appends
one change for each batch, and dispatchers fold those into a row of counts in the same database.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from duetime._time import EPOCH
from duetime._wire.ids import SHARDS
from duetime_core.db.bookmark import Bookmark
from duetime_core.db.cluster import Store
from duetime_core.db.database import Database, Fetcher, Row

FOLD = 5000

_NAMES = ("total", "done", "dead", "cancelled", "skipped")


@dataclass(slots=True)
class Counts:
    total: int = 0
    done: int = 0
    dead: int = 0
    cancelled: int = 0
    skipped: int = 0
    changed_at: datetime = EPOCH

    @property
    def unfinished(self) -> int:
        return self.total - self.done - self.dead - self.cancelled - self.skipped

    def by_name(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _NAMES}

    def add(self, row: Row) -> None:
        for name in _NAMES:
            setattr(self, name, getattr(self, name) + row[name])
        self.changed_at = max(self.changed_at, row["changed_at"])


def holders(store: Store) -> list[Database]:
    """The databases that may hold members."""
    return list(dict.fromkeys(map(store.for_shard, range(SHARDS))))


async def read(databases: Collection[Fetcher], ids: list[UUID]) -> dict[UUID, Counts]:
    """It fails if any database does, since a part of the sum means nothing."""
    counts = {id: Counts() for id in ids}
    if ids:
        # Every read must end before an error is raised, since one may be on a session that is then rolled back.
        reads = (each.fetch("read_batch_counts", ids=ids) for each in databases)
        for rows in await asyncio.gather(*reads, return_exceptions=True):
            if isinstance(rows, BaseException):
                raise rows
            for row in rows:
                counts[row["batch_id"]].add(row)
    return counts


async def count_new(session: Fetcher, members: Mapping[UUID, UUID]) -> None:
    """From the id of each job that the session has made, to its batch."""
    if totals := Counter(members.values()):
        any_member = {batch: id for id, batch in members.items()}
        job_ids = [any_member[batch] for batch in totals]
        await session.fetch(
            "count_new_members", batch_ids=list(totals), job_ids=job_ids, counts=list(totals.values())
        )


async def fold(database: Database, bookmark: Bookmark) -> int:
    """Folds up to `FOLD` changes, and counts them."""
    now = database.clock.now()
    with bookmark.scan() as after:
        [row] = await database.fetch("fold_batch_changes", after=after.at, limit=FOLD)
    bookmark.took(row["count"], FOLD, row["latest"], now)
    return int(row["count"])


async def forget_folded(database: Database) -> None:
    """Until vacuum comes, the first scan to meet a folded change must visit its row, and marks it as gone for the next.

    This is that first scan, so that a reader of counts does not pay for every change since the last reader.
    """
    await database.fetch("pass_over_batch_changes")
