"""One read that tells an executor which of its lanes are worth a pull, and when."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from duetime._wire.lanes import Lane
from duetime_core.db.database import Database


class Waiting(NamedTuple):
    """The first job that waits in a lane."""

    run_at: datetime
    unhinted: bool
    """It is due, and no hint will come for it."""
    short_lived_at: datetime | None
    """When to pull for the lane's first job that expires within 3 s of being due."""


async def first_waiting(
    database: Database, seen_until: Mapping[Lane, float], types: Sequence[str]
) -> dict[Lane, Waiting]:
    """Each lane is read from its time on, in seconds. One with no job of these types due soon is left out."""
    queues, urgencies = zip(*seen_until, strict=True)
    rows = await database.fetch(
        "read_first_waiting",
        queues=queues,
        urgencies=urgencies,
        seen_until=list(seen_until.values()),
        types=types,
    )
    return {
        Lane(row["queue"], row["urgency"]): Waiting(row["run_at"], row["unhinted"], row["pull_at"])
        for row in rows
    }
