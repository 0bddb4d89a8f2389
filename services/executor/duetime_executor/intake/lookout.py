"""Finds out when one database has jobs for this executor: by a look as each shift begins, and by notices during it."""

import time
from collections.abc import Callable, Sequence

from duetime_core.db import notices
from duetime_core.db.bookmark import START, Pace
from duetime_core.db.database import Database
from duetime_core.db.notices import Due, Listener
from duetime_core.jobs import looks
from duetime_executor.intake.lane_reader import PULL_EVERY
from duetime_executor.intake.starter import Starter

_REST_PER_COST = 2
"""A look is slow while it must step over many jobs that this executor cannot start."""
_NOISY = 3
"""Notices in one round. Postgres runs a transaction for each listener at every NOTIFY, whatever its channel."""


class Lookout:
    """`hinted` says whether hints can be relied on in every lane."""

    def __init__(
        self, database: Database, starter: Starter, types: Sequence[str], hinted: Callable[[], bool]
    ) -> None:
        self._database, self._starter, self._shifts = database, starter, starter.shifts
        self._types, self._hinted = types, hinted
        self._restarts = Pace(shortest_gap=0)
        self._heard = 0
        self.listener = Listener(
            database,
            {
                notices.DUE: notices.of_due(self._hear_on_duty),
                notices.SHORT_LIVED: notices.of_due(starter.hear),
                notices.PULL: notices.of_due(starter.hear),
            },
        )

    async def step(self) -> float:
        clock = self._database.clock
        self._heard = 0
        # With hints, the notices of ordinary jobs serve only to tell when to stop listening.
        ordinary = [notices.DUE] if self._shifts.are_many or not self._hinted() else []
        self.listener.tune([notices.SHORT_LIVED, notices.PULL, *ordinary])
        began = time.monotonic()
        if self._starter.open:
            await self._look(clock.time())
        now, rest = clock.time(), min(_REST_PER_COST * (time.monotonic() - began), PULL_EVERY)
        # Timers count whole milliseconds, and one that fired before the shift would cause a second look.
        return self._shifts.next_look(now + rest) - now + 0.001

    async def _look(self, now: float) -> None:
        readers = self._starter.readers
        idle = {lane: reader.seen_until for lane, reader in readers.items() if not reader.has_work(now)}
        for lane in readers.keys() - idle.keys():
            readers[lane].pull_soon(now)
        if not idle:
            return
        with self._restarts.timing() as restarting:  # As with a `Bookmark`.
            after = dict.fromkeys(idle, START.at.timestamp()) if restarting else idle
            found = await looks.first_waiting(self._database, after, self._types)
        for lane in idle:
            readers[lane].saw(found.get(lane), now)
        # One costly lane makes restarts rare for all. A pull restarts at the pace of its own lane.
        if is_costly := self._restarts.gap > PULL_EVERY:
            for lane in idle:
                readers[lane].pull_soon(now)
        if found or is_costly:
            self._starter.alarm.ring()

    def _hear_on_duty(self, due: Due) -> None:
        self._heard += 1
        for lane in due.keys() & self._starter.readers.keys():
            if self._starter.readers[lane].expect_on_duty(due[lane]):
                self._starter.alarm.ring()
        now = self._database.clock.time()
        if self._heard >= _NOISY and self._shifts.are_many and not self._shifts.on_duty(now, now):
            self.listener.tune([])
