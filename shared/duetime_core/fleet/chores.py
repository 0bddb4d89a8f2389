"""One read that tells a dispatcher which of its loops have work."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple, get_args

from duetime_core.db.bookmark import START, Bookmark
from duetime_core.db.database import Database
from duetime_core.db.notices import SOON

Chore = Literal[
    "claims",
    "ticks",
    "backfills",
    "sequences",
    "merges",
    "successors",
    "batch_changes",
    "cancelled_batches",
    "rules",
    "types",
]

_SELDOM = 1.0
_MAY_COMMIT_LATE: tuple[Chore, ...] = ("ticks", "sequences", "batch_changes")
"""If one costly index makes this read return to the start seldom, these loops go by their own bookmarks."""


class Chores(NamedTuple):
    waiting: set[Chore]
    unclaimed_at: datetime | None
    """When the first job is due that has yet to be claimed."""


async def read(
    database: Database, bookmark: Bookmark, shards: int, horizon: timedelta | None, *, with_types: bool = True
) -> Chores:
    """Unclaimed jobs are sought in the shards of this mask, however overdue and as far ahead as `horizon`.

    With no horizon, only those are sought that are due within a moment of now.
    """
    now = database.clock.now()
    with bookmark.scan() as after:
        [row] = await database.fetch(
            "read_chores",
            after=after.at,
            shards=shards,
            claims_after=START.at if horizon else now - SOON,
            horizon=horizon or SOON,
            with_types=with_types,
        )
    bookmark.exhausted(now)
    waiting = {chore for chore in get_args(Chore) if row[chore]}
    if bookmark.restarts.gap > _SELDOM:
        waiting.update(_MAY_COMMIT_LATE)
    return Chores(waiting, row["claims"])
