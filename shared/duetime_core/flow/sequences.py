"""Gives the jobs of each sequence their turns, one at a time. `sequences.sql` says how."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from duetime._wire.records import Status
from duetime_core.db.bookmark import Bookmark
from duetime_core.db.database import Database
from duetime_core.db.notices import Due
from duetime_core.jobs.heads import Heads

BATCH = 2000


class Passed(NamedTuple):
    due: Due
    """Of the jobs that got their turn."""
    more: bool


class Standing(NamedTuple):
    """There is no head for a moment, between one job's end and the next one's turn."""

    head_id: UUID | None
    head_status: Status | None
    head_run_at: datetime | None
    ahead: int
    """Not counting the head."""


async def pass_turns(database: Database, bookmark: Bookmark) -> Passed:
    """Serves one batch of wake-ups, and tells executors or admitters of the new heads."""
    now = database.clock.now()
    with bookmark.scan() as after:
        [row] = await database.fetch("pass_turns", after=after.at, limit=BATCH)
    more = bookmark.took(row["wakeups"], BATCH, row["latest"], now)
    heads = Heads(row["new_heads"])
    await heads.announce(database)
    return Passed(heads.due, more)


async def place_due_runs(database: Database) -> bool:
    """Says whether there may be more."""
    [row] = await database.fetch("place_due_runs", limit=BATCH)
    return bool(row["count"] == BATCH)


async def standing(database: Database, id: UUID, cap: int) -> Standing | None:
    """None unless the job waits for its sequence. Counting the jobs ahead stops at `cap`."""
    return next((Standing(**row) for row in await database.fetch("read_standing", id=id, cap=cap)), None)
