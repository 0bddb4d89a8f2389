"""One lane's work in one database: the hints that wait, and when to pull."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter

from duetime._wire.lanes import Lane
from duetime_core.db.bookmark import START, Bookmark
from duetime_core.db.database import Database, Row
from duetime_core.hints.messages import DUE, due_of, seconds
from duetime_core.jobs import starts
from duetime_core.jobs.looks import Waiting
from duetime_core.jobs.starts import Start
from duetime_executor import metrics
from duetime_executor.intake.rotation import Rotation

PULL_EVERY = 0.5
"""For the jobs that hints have missed."""
HEAD_START = 1.0
"""While Kafka is up, hints have this long to start a job before the pull may, unless it would expire first."""

_SIFT = 2000
_HOLD_EARLY = 3.0
_LATE = 0.5
"""A lane whose jobs start this late is behind, even if this executor has room."""


class LaneReader:
    """Times are by the database's clock.

    `hinted` says whether hints can be relied on. `changed` is called when hints come or go. `on_duty` says
    whether a job that is due at a time falls to this executor.
    """

    def __init__(
        self,
        database: Database,
        lane: Lane,
        *,
        hinted: Callable[[], bool],
        changed: Callable[[], None],
        on_duty: Callable[[float, float], bool] = lambda at, now: True,
    ) -> None:
        self.lane = lane
        self.pull_at = self._pulled_at = 0.0
        self.seen_until = START.at.timestamp()
        """No job that was due before this time is known to wait."""
        self._on_duty = on_duty
        self._database, self._clock, self._hinted, self._changed = database, database.clock, hinted, changed
        self._bookmark = Bookmark()
        self._rotation = Rotation(database, lane)
        self._behind = True
        self._unsifted = 0
        """Jobs that the rotation has started since their hints were last sifted out."""
        self._pulled_until = self._clock.now()
        self._hints: deque[bytes] = deque()
        self._early: list[tuple[float, list[bytes]]] = []
        """A heap of hints that are not yet due."""
        self._aside = 0
        self._stale = False
        self._catching_up = self._just_pulled = False
        self._expected_at = math.inf
        """When a job is due that must not wait for its hint."""
        self._more_may_come = True
        """Whether later jobs may be waiting. A notice of one that is due already is no sign of that."""
        self._waived_until = 0.0
        """Hints have no head start for jobs that were due by then."""
        self._last_hint_due = self._last_hint_at = 0.0
        self._backdated_until = 0.0
        """How far hints have come, going by jobs that could start only after their `run_at`."""

    def __len__(self) -> int:
        """How many hints have been received and not yet tried."""
        return len(self._hints) + self._aside

    @property
    def wants_help(self) -> bool:
        """Whether the last pull may have left jobs that no hint will bring to a peer."""
        return (self._catching_up or self._rotation.contended) and not self._hinted()

    def has_work(self, now: float) -> bool:
        while self._early and self._early[0][0] <= now:
            _, hints = heapq.heappop(self._early)
            self._hints += hints
            self._aside -= len(hints)
        return bool(self._hints) or self._catching_up or self._rotation.contended or self.pull_at <= now

    def next_work(self) -> float:
        return min(self.pull_at, self._early[0][0]) if self._early else self.pull_at

    def add(self, hints: list[bytes]) -> None:
        if self._database.failed_at:
            # Drop hints for a database that is down, or they would fill the buffer that the other databases'
            # hints need.
            return
        now = self._clock.time()
        for due, group in groupby(hints, itemgetter(DUE)):
            if (at := seconds(due)) <= now:
                self._hints += group
            elif at <= now + _HOLD_EARLY:
                heapq.heappush(self._early, (at, early := list(group)))
                self._aside += len(early)
        self._changed()

    def expect(self, run_at: datetime) -> None:
        """Schedules a pull for `run_at`, because a job is due then that must not wait for a hint."""
        self._rewind(run_at)
        self._pull_by(run_at)

    def expect_on_duty(self, run_at: datetime) -> bool:
        """The same for an ordinary job, unless its hint or a peer will start it. Says whether it did."""
        now = self._clock.time()
        self._rewind(run_at)
        if is_ours := not self._hinted() and self._on_duty(max(run_at.timestamp(), now), now):
            self._pull_by(run_at)
        return is_ours

    def saw(self, first: Waiting | None, now: float) -> None:
        """Takes in what a look at the lane found."""
        self.seen_until = min(first.run_at.timestamp(), now) if first else now
        if first is None:
            return
        self._more_may_come = True
        if first.short_lived_at:
            self._pull_by(first.short_lived_at)
        if first.unhinted or (self.seen_until < now and not self._hinted()):
            self.expect(first.run_at)
        elif not self.expect_on_duty(first.run_at) and self.seen_until <= now - HEAD_START:
            self.pull_soon(now)

    def pull_soon(self, now: float) -> None:
        self.pull_at = min(self.pull_at, min(self._pulled_at, now) + PULL_EVERY)

    def _rewind(self, run_at: datetime) -> None:
        self._bookmark.rewind(run_at)
        self._rotation.rewind(run_at)

    def drop_hints(self) -> None:
        self._aside -= sum(len(hints) for _, hints in self._early)
        self._early.clear()
        self._hints.clear()
        self._changed()

    async def take(self, start: Start, limit: int) -> list[Row]:
        """Starts up to `limit` jobs, all in one statement.

        They start oldest first, unless the lane is behind and several groups have due jobs. Those then take turns.
        """
        if self._behind or self._rotation.contended or len(self._hints) > limit:
            await self._rotation.look()
        now = self._clock.time()
        take = self._take_in_turns if self._rotation.contended else self._take_oldest
        rows = await take(start, limit, now)
        waited = now - (rows[0]["could_start_at"] or rows[0]["due"]) if rows else 0
        self._behind = len(rows) == limit or waited > _LATE
        return rows

    async def _take_in_turns(self, start: Start, limit: int, now: float) -> list[Row]:
        """A partition cannot be reordered, so the hints wait, and are dropped as their jobs start."""
        self._just_pulled, self.pull_at = False, now  # A pull follows the last turn, for what is left.
        rows = await self._rotation.take(start, limit)
        self._unsifted += len(rows)
        if self._unsifted >= _SIFT // 2:
            self._stale, self._unsifted = True, 0
        metrics.started_by_pull.inc(len(rows))
        return rows

    async def _take_oldest(self, start: Start, limit: int, now: float) -> list[Row]:
        """Jobs that the hints have passed over are older than the hinted ones, so the pull first takes them all.

        If it finds none, the hints get the same turn. A lane with few turns has a pull due at each, and would starve.
        """
        self._just_pulled = not self._hints or self._catching_up or self.pull_at <= now
        rows = await self._pull(start, limit, now) if self._just_pulled else []
        if self._hints and not rows:
            return await self._start_hinted(start, limit)
        return rows

    async def look_ahead(self, types: Sequence[str] | None = None) -> None:
        """Drops stale hints and finds when to pull next.

        Call it after `take`, once the started jobs are running, so that it does not delay them.
        """
        if self._stale and self._hints:
            await self._sift(types)
        if self._catching_up or not self._just_pulled:
            return
        now = self._clock.time()
        if self._hinted() or not self._on_duty(now, now):
            if due := await starts.next_short_lived(self._database, self.lane, self._pulled_until):
                self._pull_by(due)
        elif self._more_may_come:
            self._more_may_come = False
            if due := await starts.next_due(self._database, self.lane, self._pulled_until):
                self._more_may_come = self.expect_on_duty(due) or self._more_may_come

    def _pull_by(self, due: datetime) -> None:
        self._more_may_come |= due > self._clock.now()
        self._expected_at = min(self._expected_at, due.timestamp())
        self.pull_at = min(self.pull_at, self._expected_at)

    async def _start_hinted(self, start: Start, limit: int) -> list[Row]:
        batch = [self._hints.popleft() for _ in range(min(limit, len(self._hints)))]
        self._aside += len(batch)
        try:
            rows = await starts.start_hinted(self._database, start, batch)
        finally:
            self._aside -= len(batch)
            self._changed()
        self._stale = not rows
        if rows:
            # Not the hint's own time, as a job that was submitted with a `run_at` long ago says nothing of a backlog.
            self._last_hint_due = rows[-1]["could_start_at"] or rows[-1]["due"]
            self._last_hint_at = self._clock.time()
            self._backdated_until = rows[-1]["could_start_at"] or 0.0
        metrics.started_by_hint.inc(len(rows))
        metrics.stale_hints.inc(len(batch) - len(rows))
        return rows

    async def _pull(self, start: Start, limit: int, now: float) -> list[Row]:
        if self._expected_at <= now:
            self._waived_until, self._expected_at = now, math.inf
        self.pull_at, self._pulled_at = self._expected_at, now
        until = max(self._pull_bound(now), min(self._waived_until, now))
        self._pulled_until = datetime.fromtimestamp(until, UTC)
        rows = await starts.start_overdue(self._database, start, self._bookmark, self._pulled_until, limit)
        self._catching_up = len(rows) == limit
        if not self._catching_up:
            self.seen_until = max(self.seen_until, until)
        metrics.started_by_pull.inc(len(rows))
        return rows

    def _pull_bound(self, now: float) -> float:
        """The latest due time that the pull may take.

        While hints are arriving it stays behind them, and takes only jobs that they missed. Otherwise the
        pull would take every spike away from Kafka.
        """
        if not self._hinted():
            return now
        if self._hints and not self._stale:
            return min(now, max(due_of(self._hints[0]), self._backdated_until)) - HEAD_START
        if now - self._last_hint_at < HEAD_START:
            return min(now, self._last_hint_due) - HEAD_START
        return now - HEAD_START

    async def _sift(self, types: Sequence[str] | None) -> None:
        """Drops many stale hints with one read.

        Trying to start them would take a statement for every few hints when the executor is nearly full.
        """
        batch = [self._hints.popleft() for _ in range(min(_SIFT, len(self._hints)))]
        live = await starts.sift(self._database, self.lane, batch, types)
        self._hints.extendleft(reversed(live))
        self._stale = not live
        metrics.stale_hints.inc(len(batch) - len(live))
        self._changed()
