"""Peers watch their lanes in shifts, so that a job wakes one of them and not all.

Peers are the executors that serve the same lanes with the same types. Each works out its own shifts from the list of
peers and the database's clock. Nothing is handed over, so one that is dead, frozen or busy costs only its own shift.
"""

import math
import zlib
from collections.abc import Mapping

SHIFT = 0.05
SHIFT_WITH_HINTS = 0.1
"""Hints announce nearly every job, so there is less to look for."""
LONGEST_ROUND = 1.5
"""With the hints' head start, this bounds a job's wait even if only one of the peers still works."""
LONGEST_ROUND_WHEN_FULL = 0.5

_FULL_FOR = 3.0
_SMALL = 4


class Shifts:
    """One executor's, in one database. Times are by that database's clock. It does no I/O.

    An executor that has lately been full takes no shifts, as it may have no room during them. It counts as always on
    duty instead, so the room that it gets is used at once.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._full_at = -math.inf
        self.arrange({}, hinted=False)

    def arrange(self, others: Mapping[str, bool], *, hinted: bool) -> None:
        """`others` says of each peer whether it has lately been full."""
        with_room = [name for name, is_full in others.items() if not is_full]
        self._place, self._size = (
            sum(_order(name) < _order(self._name) for name in with_room),
            len(with_room) + 1,
        )
        self._usual = SHIFT_WITH_HINTS if hinted else SHIFT
        self.peers = len(others) + 1

    @property
    def are_many(self) -> bool:
        return self.peers > _SMALL

    def note_full(self, now: float) -> None:
        self._full_at = now

    def was_full(self, now: float) -> bool:
        return abs(now - self._full_at) < _FULL_FOR

    def on_duty(self, at: float, now: float) -> bool:
        return self.was_full(now) or self._shifts_until_own(at) == 0

    def next_look(self, now: float) -> float:
        """An executor looks as each of its shifts begins."""
        if self.was_full(now):
            return now + min(self.peers * self._usual, LONGEST_ROUND_WHEN_FULL)
        return (math.floor(now / self._length) + (self._shifts_until_own(now) or self._size)) * self._length

    @property
    def _length(self) -> float:
        return min(self._usual, LONGEST_ROUND / self._size)

    def _shifts_until_own(self, at: float) -> int:
        return (self._place - math.floor(at / self._length)) % self._size


def _order(name: str) -> tuple[int, str]:
    """Names begin with the host's. In their own order, a machine that is lost would leave one long gap."""
    return zlib.crc32(name.encode()), name
