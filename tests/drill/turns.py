"""Which fault comes next on a track, and when the drill has had enough."""

from collections import Counter
from random import Random

from tests.drill.faults import CATALOGUE


class Turns:
    """No fault that stalls jobs begins until each fault with a promise has been timed without one."""

    def __init__(self, plan):
        self._plan = plan
        self._kinds = [CATALOGUE[name] for name in plan.names]
        self._orders = {kind.track: Random(f"{plan.seed} {kind.track}") for kind in self._kinds}
        self.done = Counter()
        self.untimed = {kind.name for kind in self._kinds if kind.promise}

    def are_over(self, jobs):
        owed = any(map(self._is_owed, self._kinds))
        return not owed and self.done.total() >= self._plan.faults and jobs >= self._plan.jobs

    def next(self, track, jobs):
        """The kind that has occurred least, with a seed for it. None if the track has to wait."""
        kinds = [kind for kind in self._kinds if kind.track == track and self._is_wanted(kind, jobs)]
        if not kinds:
            return None
        order = self._orders[track]
        order.shuffle(kinds)
        kind = min(kinds, key=lambda kind: (kind.name not in self.untimed, self.done[kind.name]))
        return kind, order.random()

    def _is_wanted(self, kind, jobs):
        if kind.stalls and self.untimed:
            return False
        if self._is_owed(kind) or self.done.total() < self._plan.faults:
            return True
        return jobs < self._plan.jobs and not kind.stalls  # Stalls would only put the end off.

    def _is_owed(self, kind):
        return self.done[kind.name] < self._plan.each
