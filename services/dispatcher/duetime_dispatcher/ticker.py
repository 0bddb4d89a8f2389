"""Turns schedules into jobs, ahead of time."""

from duetime_core.db.bookmark import Bookmark
from duetime_core.db.database import Database
from duetime_core.db.notices import Notifier
from duetime_core.schedules import ticking
from duetime_core.schedules.tick_size import TickSize
from duetime_core.telemetry.failures import FailureLog
from duetime_core.telemetry.metrics import count_outcomes
from duetime_dispatcher import metrics, wheel
from duetime_dispatcher.hinter import Hinter
from duetime_dispatcher.membership import Membership

POLL = 0.15
"""Well within the half second by which `every 1s` has its jobs made ahead."""

_WHEEL_SHARE = 0.7
"""Its jobs are up to five minutes off, so it leaves the rest of the wheel to those that are due sooner."""


class Ticker:
    def __init__(
        self, database: Database, membership: Membership, notifier: Notifier, hinter: Hinter | None
    ) -> None:
        self._database, self._membership, self._notifier = database, membership, notifier
        self._hinter = hinter
        self._wakeups, self._waking = Bookmark(), Bookmark()
        self._size = TickSize()
        self._failures = FailureLog()

    async def step(self) -> float:
        woken = await ticking.deliver_wakeups(self._database, self._wakeups)
        ticked = await ticking.tick_waking(
            self._database, self._membership.shards, self._waking, self._size, claim=self._may_claim()
        )
        if self._hinter:
            self._hinter.add(ticked.claimed)
            metrics.claimed.inc(len(ticked.claimed))
        self._notifier.tell(ticked.due)
        metrics.ticks.inc(ticked.schedules)
        count_outcomes(ticked.ended.by_type)
        for id, type, error in ticked.ended.deaths:
            self._failures.add(type, error, dead=True, job_id=str(id))
        await self._failures.step()
        return 0 if ticked.more or woken == ticking.BATCH else POLL

    def _may_claim(self) -> bool:
        """Without Kafka a claim only keeps the job out of an index. If Kafka is added, claims are reloaded."""
        hinter = self._hinter
        return hinter is None or (hinter.can_publish() and hinter.wheel.bytes < _WHEEL_SHARE * wheel.CAPACITY)
