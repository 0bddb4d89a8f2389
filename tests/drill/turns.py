"""Which fault comes next on a track, and when the drill has had enough."""

from collections import Counter
from random import Random

from tests.drill.faults import CATALOGUE
from tests.drill.terms import OUTAGES

_LAST_FAULT_AT = 0.95
"""Of the time allowed, if the jobs come too slowly to set the pace."""


class Turns:
    """No database goes away until each other fault has been timed without that.

    Faults keep pace with the jobs, and each kind has its own place in a round. Back to back, they would spend the
    machine on starting processes.
    """

    def __init__(self, plan):
        self._plan = plan
        self._kinds = [CATALOGUE[name] for name in plan.names]
        self._orders = {kind.track: Random(f"{plan.seed} {kind.track}") for kind in self._kinds}
        names = Random(f"{plan.seed} places").sample(plan.names, len(plan.names))
        self._places = {name: index / len(names) for index, name in enumerate(names)}
        self.done = Counter()
        self.untimed = set(plan.names) - OUTAGES

    def are_over(self, jobs):
        owed = any(map(self._is_owed, self._kinds))
        return not owed and self.done.total() >= self._plan.faults and jobs >= self._plan.jobs

    def next(self, track, jobs, minutes=0):
        """The kind that has occurred least, with a seed for it. None if the track has to wait."""
        plan = self._plan
        progress = max(jobs / plan.jobs if plan.jobs else 1, minutes / plan.minutes / _LAST_FAULT_AT)
        kinds = [each for each in self._kinds if each.track == track and self._is_wanted(each, progress)]
        if not kinds:
            return None
        order = self._orders[track]
        order.shuffle(kinds)
        return min(kinds, key=lambda kind: self.done[kind.name]), order.random()

    def _is_wanted(self, kind, progress):
        """Each kind has its share. Quick tracks make up for those that lag by half a round, or at the end."""
        if kind.name in OUTAGES and self.untimed:
            return False
        if self._is_owed(kind) and progress >= 0.5:  # The outages come last, and need their time.
            return True
        plan, in_a_round = self._plan, len(self._kinds)
        rounds = max(plan.faults / in_a_round, plan.each) * min(progress, 1)
        least = plan.faults * progress - in_a_round / 2 if progress < 1 else plan.faults
        return self.done[kind.name] + self._places[kind.name] < rounds or self.done.total() < least

    def _is_owed(self, kind):
        return self.done[kind.name] < self._plan.each
