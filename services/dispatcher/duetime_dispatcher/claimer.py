"""Claims the next minute's jobs into the wheel, so that this write is paid before they are due."""

import time
from collections import deque
from datetime import datetime, timedelta

from duetime_core.db.bookmark import Bookmark, Position
from duetime_core.db.database import Database
from duetime_core.db.notices import SOON, Due
from duetime_core.jobs import claims
from duetime_core.jobs.lead_time import MOST_AHEAD
from duetime_core.runtime.loops import Alarm
from duetime_dispatcher import metrics, wheel
from duetime_dispatcher.hinter import Hinter
from duetime_dispatcher.membership import Membership

HORIZON = timedelta(minutes=1)
POLL = 0.25

_FAR_EVERY = 0.5
_RELOAD_FROM = timedelta(seconds=5)
"""What is more overdue than this has had its hint, or is the pull's by now."""


class Claimer:
    """Jobs that are due soon come first, and a tenth of the wheel is kept for them."""

    def __init__(self, database: Database, membership: Membership, hinter: Hinter) -> None:
        self._database, self._membership, self._hinter = database, membership, hinter
        self.alarm = Alarm()
        self._near, self._far = Bookmark(), Bookmark()
        self._far_at = 0.0
        self._unloaded: deque[tuple[set[int], datetime]] = deque()
        """Gained shards, and from when on the jobs that their ticks have claimed are not yet in the wheel."""

    def hear(self, due: Due) -> None:
        for run_at in due.values():
            self.expect(run_at)

    def expect(self, run_at: datetime) -> None:
        """A job that is not about to be due waits for the next poll, and shares its claim with others."""
        due_in = run_at - self._database.clock.now()
        if due_in <= SOON:
            self._near.rewind(run_at)
        if due_in.total_seconds() <= 2 * POLL:
            self.alarm.ring()

    def must_reload(self) -> bool:
        return bool(self._membership.gained)

    def shards(self) -> int:
        """The mask of those in which it can claim now."""
        return claims.mask(self._membership.shards) if self._hinter.can_publish() else 0

    async def step(self) -> float:
        if not (self._membership.shards and self._hinter.can_publish()):
            return POLL
        now = self._database.clock.now()
        if self._membership.gained:
            await self._reload(now)
        if self._is_full(1) or await self._claim(self._near, None, now + SOON, floor=now):
            return POLL if self._is_full(1) else 0
        if time.monotonic() < self._far_at or self._is_full(0.9):
            return POLL
        if await self._claim(self._far, now + SOON, now + HORIZON, floor=now + HORIZON):
            return 0
        self._far_at = time.monotonic() + _FAR_EVERY
        return POLL

    async def _claim(
        self, bookmark: Bookmark, since: datetime | None, until: datetime, floor: datetime
    ) -> bool:
        """Claims one batch of jobs into the wheel. Returns whether there may be more."""
        with bookmark.scan() as after:
            after = max(after, Position(since)) if since else after
            rows, last = await claims.claim(self._database, self._membership.shards, after, until)
        self._hinter.add(rows)
        metrics.claimed.inc(len(rows))
        if last:
            bookmark.reached(*last)
        else:
            bookmark.exhausted(floor)
        return last is not None

    async def reload_later_jobs(self) -> float:
        """A loop of its own, because millions may have been claimed for one slot, and other claims cannot wait."""
        if self._unloaded:
            shards, since = self._unloaded[0]
            await self._load(shards & self._membership.shards, since, since + MOST_AHEAD, wheel.FAR_SHARE)
            self._unloaded.popleft()
        return 0 if self._unloaded else 1

    async def _reload(self, now: datetime) -> None:
        gained = set(self._membership.gained)
        await self._load(gained, now - _RELOAD_FROM, now + HORIZON, 0.9)
        self._unloaded.append((gained, now + HORIZON + timedelta.resolution))
        self._membership.gained -= gained
        self._near.rewind()
        self._far.rewind()

    async def _load(self, shards: set[int], since: datetime, until: datetime, share: float) -> None:
        for lane in list(self._membership.lanes):
            async for rows in claims.claimed_earlier(self._database, shards, lane, since, until):
                self._hinter.add(rows)
                if self._is_full(share):
                    break

    def _is_full(self, share: float) -> bool:
        return self._hinter.wheel.bytes >= share * wheel.CAPACITY
