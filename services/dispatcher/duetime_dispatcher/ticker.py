"""Turns schedules into jobs, ahead of time."""

from duetime.store import Database, ticks
from duetime.store.bookmark import Bookmark
from duetime.store.notices import Notifier
from duetime_dispatcher import metrics
from duetime_dispatcher.membership import Membership

POLL = 0.15
"""Well within the half second by which `every 1s` has its jobs made ahead."""


class Ticker:
    def __init__(self, database: Database, membership: Membership, notifier: Notifier) -> None:
        self._database, self._membership, self._notifier = database, membership, notifier
        self._wakeups, self._waking = Bookmark(), Bookmark()

    async def step(self) -> float:
        woken = await ticks.deliver_wakeups(self._database, self._wakeups)
        ticked, due = await ticks.tick_waking(self._database, self._membership.shards, self._waking)
        self._notifier.tell(due)
        metrics.ticks.inc(ticked)
        return 0 if ticks.BATCH in (woken, ticked) else POLL
