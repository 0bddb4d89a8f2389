"""Polls one database on behalf of the loops that mostly have nothing to do, and lets those sleep."""

import time
from collections.abc import Callable
from typing import get_args

from duetime.errors import Unavailable
from duetime_core.db.bookmark import Bookmark, Pace
from duetime_core.db.database import Database
from duetime_core.fleet import chores
from duetime_core.fleet.chores import Chore
from duetime_core.runtime.loops import Alarm, Step
from duetime_dispatcher.claimer import HORIZON, Claimer

EVERY = 0.045
"""With Kafka, a job of `enqueue` waits half of this on average, and then for its claim and its hint."""
STAYS_AWAKE = 5.0
"""A loop goes on for this long after its work has gone, to see that it has and to tidy up."""
LONGEST_SLEEP = 10.0

_SLOWEST = 0.25
_GAP_PER_COST = 2


class _Gate:
    """Stands before one loop's step, which keeps its own pace while the gate is open."""

    def __init__(self, step: Step, alarm: Alarm) -> None:
        self._step, self._alarm = step, alarm
        self._is_asleep = False
        self._open_until = self._run_at = 0.0

    def open(self) -> None:
        self._open_until = time.monotonic() + STAYS_AWAKE
        if self._is_asleep:
            self._alarm.ring()

    def is_open(self) -> bool:
        return time.monotonic() < self._open_until

    async def step(self) -> float:
        now = time.monotonic()
        self._is_asleep = self._open_until <= now < self._run_at
        if self._is_asleep:
            return self._run_at - now
        if (wait := await self._step()) > 0:
            self._run_at = time.monotonic() + LONGEST_SLEEP
        else:
            self.open()
        return wait


class Lookout:
    def __init__(self, database: Database, claimer: Claimer | None) -> None:
        self.needs_notices: Callable[[bool], None] = lambda _: None
        """Is told whether any loop has a use for them. To listen costs a transaction at every NOTIFY."""
        self._database, self._claimer = database, claimer
        self._gates: dict[Chore, list[_Gate]] = {chore: [] for chore in get_args(Chore)}
        self._bookmark = Bookmark(shortest_gap=0)
        self._far = Pace(shortest_gap=0, gap_per_cost=200)
        """The next minute, or a spike that is under way, may have a million entries that lead to no claim."""

    def when(self, chore: Chore, step: Step, alarm: Alarm | None = None) -> tuple[Step, Alarm]:
        """A step and an alarm for `Loops.run`, which call `step` only while this chore waits, and now and then."""
        self._gates[chore].append(gate := _Gate(step, alarm := alarm or Alarm()))
        return gate.step, alarm

    def open(self, chore: Chore) -> None:
        for gate in self._gates[chore]:
            gate.open()

    async def step(self) -> float:
        began, claimer = time.monotonic(), self._claimer
        try:
            with self._far.timing() as far:
                found = await chores.read(
                    self._database,
                    self._bookmark,
                    claimer.shards() if claimer else 0,
                    HORIZON if far else None,
                    with_types=not any(gate.is_open() for gate in self._gates["types"]),
                )
        except Unavailable:
            for chore in self._gates:  # They poll for themselves until this works again.
                self.open(chore)
            raise
        for chore in found.waiting:
            self.open(chore)
        self.needs_notices(claimer is not None or "rules" in found.waiting)
        if claimer and claimer.must_reload():
            self.open("claims")
        if claimer and found.unclaimed_at:
            claimer.expect(found.unclaimed_at)
        return min(max(EVERY, _GAP_PER_COST * (time.monotonic() - began)), _SLOWEST)
