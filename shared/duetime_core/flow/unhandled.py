"""Parks the jobs whose type no executor of their lane knows, and unparks them when one does.

An executor starts only the types that it knows. Parking saves it from stepping over the others, and keeps them out of
the counts of due jobs.
"""

from typing import NamedTuple

from duetime._wire.ids import FIRST_ID
from duetime._wire.lanes import Lane
from duetime_core.db.bookmark import Position
from duetime_core.db.database import Database
from duetime_core.db.notices import Due

BATCH = 2000


class Walked(NamedTuple):
    rest: dict[str, Position]
    """Where to go on, in the lanes that may have more."""
    parked: bool


async def park(database: Database, positions: dict[str, Position]) -> Walked:
    """Reads one batch of each lane. A lane with no position is read from its start."""
    rows = await database.fetch(
        "park_unhandled_jobs",
        lanes=list(positions),
        after_ats=[position.at for position in positions.values()],
        after_ids=[position.id for position in positions.values()],
        first_id=FIRST_ID,
        limit=BATCH,
    )
    rest = {row["lane"]: Position(row["run_at"], row["id"]) for row in rows if row["lane"]}
    return Walked(rest, parked=len(rows) > len(rest))


async def release(database: Database) -> Due:
    """Unparks one batch. There may be more unless the answer is empty."""
    rows = await database.fetch("release_handled_jobs", limit=BATCH)
    return Due({Lane(row["queue"], row["urgency"]): row["run_at"] for row in rows})
