"""Finds a crowd of schedules that will wake together, such as those at the top of the hour, and ticks them early.

Nothing depends on it. A schedule that it passes over is ticked at its usual time.
"""

import asyncio
import time
from collections.abc import Collection
from datetime import datetime, timedelta
from itertools import dropwhile, takewhile
from statistics import median
from typing import NamedTuple

from duetime.errors import Unavailable
from duetime_core.db.bookmark import START, Position
from duetime_core.db.database import Database, Row, Session
from duetime_core.jobs.claims import mask
from duetime_core.jobs.lead_time import EARLIER_IN_A_CROWD, MOST_AHEAD
from duetime_core.schedules.tick_size import TickSize
from duetime_core.schedules.ticking import Ticked, tick_batch

PER_SECOND = 1000
"""A minute is crowded if so many schedules wake in each second, on top of twice as many as in most minutes."""

_LOOK_EVERY = 20.0
_SAMPLE = 50
_AT_ONCE = 2
"""Batches. Each skips the other's locked rows, and Postgres stores one while this process computes the other."""
_MINUTE = timedelta(minutes=1)
_AFTERMATH = timedelta(minutes=4)
"""The last crowded minute begins two before the slot. Ticks that came while the crowd runs would slow it."""
_STRIDE = timedelta(seconds=10)
"""Of wake-up times in one scan, since any number of schedules there may have to be passed over."""


class Crowd(NamedTuple):
    """The wake-up times of the schedules to tick early."""

    first: datetime
    last: datetime


async def find(database: Database, since: datetime) -> Crowd | None:
    """The first one in the next half hour. It reads 1,500 rows at most, however many schedules there are."""
    rows = await database.fetch(
        "sample_wake_ups", since=since, sample=_SAMPLE, shortest_interval=2 * MOST_AHEAD
    )
    most = 2 * median(row["per_second"] for row in rows) + PER_SECOND

    def is_crowded(row: Row) -> bool:
        return bool(row["movable_per_second"] > most)

    crowded = list(takewhile(is_crowded, dropwhile(lambda row: not is_crowded(row), rows)))
    return Crowd(crowded[0]["minute"] - _MINUTE, crowded[-1]["minute"] + _AFTERMATH) if crowded else None


class EarlyTicks:
    """Goes through each crowd once, in the order of its wake-up times."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._shards: Collection[int] = ()
        self._after = START
        self._crowd: Crowd | None = None
        self._look_at = 0.0

    async def tick(
        self, shards: Collection[int], size: TickSize, *, claim: bool = False
    ) -> tuple[list[Ticked], bool]:
        """Advances the next batches, if any. Also answers whether more may be ready."""
        if shards != self._shards:
            self._shards, self._after, self._crowd, self._look_at = shards, START, None, 0.0
        now = self._database.clock.now()
        horizon, after = now + EARLIER_IN_A_CROWD, max(self._after, Position(now))
        if shards and not self._crowd and time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _LOOK_EVERY
            if (found := await find(self._database, after.at)) and found.first <= horizon:
                self._crowd = found
        if not (crowd := self._crowd):
            return [], False
        after = max(after, Position(crowd.first))
        until = min(after.at + _STRIDE, crowd.last, horizon)

        async def lock(session: Session, limit: int) -> list[Row]:
            return await session.fetch(
                "lock_early_schedules",
                shards=mask(shards),
                after_at=after.at,
                after_id=after.id,
                until=until,
                shortest_interval=2 * MOST_AHEAD,
                limit=limit,
            )

        # Batches that fail are not tried again before the next look, because other ticks wait for them.
        self._crowd = None
        claim_in = shards if claim else ()
        batches = []
        for batch in await asyncio.gather(
            *(tick_batch(self._database, lock, size, claim_in, early=True) for _ in range(_AT_ONCE)),
            return_exceptions=True,
        ):
            if not isinstance(batch, BaseException):
                batches.append(batch)
            elif not isinstance(batch, Unavailable):
                raise batch
        if len(batches) < _AT_ONCE:  # The jobs of those that committed still need their hints.
            return [ticked for ticked, _ in batches], False
        self._after = max(last or Position(until) for _, last in batches)
        is_full = all(last for _, last in batches)
        self._crowd = crowd if is_full or until < crowd.last else None
        return [ticked for ticked, _ in batches], is_full or until < min(crowd.last, horizon)
