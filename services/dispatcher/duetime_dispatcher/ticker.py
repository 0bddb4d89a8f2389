"""Turns schedules into jobs, ahead of time."""

import time

from duetime_core.db import ramp
from duetime_core.db.bookmark import Bookmark
from duetime_core.db.database import Database
from duetime_core.db.notices import Notifier
from duetime_core.schedules import ticking
from duetime_core.schedules.crowds import EarlyTicks
from duetime_core.schedules.tick_size import TickSize
from duetime_core.telemetry.failures import FailureLog
from duetime_core.telemetry.metrics import count_outcomes
from duetime_dispatcher import metrics, wheel
from duetime_dispatcher.hinter import Hinter
from duetime_dispatcher.membership import Membership

POLL = 0.15
"""Well within the half second by which `every 1s` has its jobs made ahead."""
POLL_IN_A_HURRY = 0.03
"""A schedule that catches up gets one slot further with each poll at best."""

_HURRY_FOR = 0.5


class Ticker:
    def __init__(
        self, database: Database, membership: Membership, notifier: Notifier, hinter: Hinter | None
    ) -> None:
        self._database, self._membership, self._notifier = database, membership, notifier
        self._hinter = hinter
        self._wakeups, self._waking = Bookmark(), Bookmark()
        self._size, self._early = TickSize(), EarlyTicks(database)
        self._failures = FailureLog()
        self._hurry_until = 0.0

    async def step(self) -> float:
        with ramp.ahead():
            return await self._step()

    async def _step(self) -> float:
        woken = await ticking.deliver_wakeups(self._database, self._wakeups)
        shards = self._membership.shards
        ticked = await ticking.tick_waking(
            self._database, shards, self._waking, self._size, claim=self._may_claim()
        )
        await self._pass_on(ticked)
        if ticked.more or woken == ticking.BATCH:
            return 0
        batches, more = await self._early.tick(shards, self._size, claim=self._may_claim())
        for ticked in batches:
            await self._pass_on(ticked)
        if more:
            return 0
        return POLL_IN_A_HURRY if time.monotonic() < self._hurry_until else POLL

    async def _pass_on(self, ticked: ticking.Ticked) -> None:
        if ticked.catching_up:
            self._hurry_until = time.monotonic() + _HURRY_FOR
        if self._hinter:
            self._hinter.add(ticked.claimed)
            metrics.claimed.inc(len(ticked.claimed))
        self._notifier.tell(ticked.due)
        metrics.ticks.inc(ticked.schedules)
        count_outcomes(ticked.ended.by_type)
        for id, type, error in ticked.ended.deaths:
            self._failures.add(type, error, dead=True, job_id=str(id))
        await self._failures.step()

    def _may_claim(self) -> bool:
        """Without Kafka a claim only keeps the job out of an index. If Kafka is added, claims are reloaded."""
        hinter = self._hinter
        return hinter is None or (
            hinter.can_publish() and hinter.wheel.bytes < wheel.FAR_SHARE * wheel.CAPACITY
        )
