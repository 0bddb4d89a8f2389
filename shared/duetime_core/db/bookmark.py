"""Where a repeated scan in time order goes on from.

An index keeps entries for deleted rows until vacuum may remove them, and an old snapshot can put that off
for as long as it lives. A scan from the index's start would cross them all, every time. A scan that never
went back would miss a row that commits late, or with a time in the past. So a bookmark moves forward, and
returns to the start as often as takes a fiftieth of the time: at every poll in health, and rarely otherwise.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from duetime._time import EPOCH
from duetime._wire.ids import FIRST_ID

_IN_FLIGHT = timedelta(seconds=1)
_LONGEST_GAP = 30.0


class Position(NamedTuple):
    at: datetime
    id: UUID = FIRST_ID


START = Position(EPOCH - timedelta(days=1))


class Pace:
    """Spaces out a scan, so that the more it costs, the less often it runs."""

    def __init__(self, shortest_gap: float = 0.4, gap_per_cost: float = 50) -> None:
        self._shortest_gap, self._gap_per_cost = shortest_gap, gap_per_cost
        self.gap = self._next_at = 0.0
        # Go by the fastest scan, because dead rows slow every scan but a brief stall slows only one.
        self._costs = deque([0.0], maxlen=4)

    @contextmanager
    def timing(self) -> Iterator[bool]:
        """Yields whether it is time for the scan, and if so measures it."""
        began = time.monotonic()
        is_time = began >= self._next_at
        yield is_time
        if is_time:
            self._costs.append(time.monotonic() - began)
            self.gap = min(max(self._gap_per_cost * min(self._costs), self._shortest_gap), _LONGEST_GAP)
            self._next_at = began + self.gap


class Bookmark:
    def __init__(self, shortest_gap: float = 0.4) -> None:
        self._position = START
        self.restarts = Pace(shortest_gap)
        self._rewound: Position | None = None

    @contextmanager
    def scan(self) -> Iterator[Position]:
        """Wrap the scanning statement in this. It yields the position after which to read."""
        if self._rewound:
            self._position, self._rewound = min(self._position, self._rewound), None
        with self.restarts.timing() as restarting:
            yield START if restarting else self._position

    def reached(self, at: datetime, id: UUID = FIRST_ID) -> None:
        """Records the last row of a scan that filled its batch."""
        self._position = Position(at, id)

    def exhausted(self, until: datetime) -> None:
        """Records that a scan found every row up to this time."""
        self._position = Position(until - _IN_FLIGHT)

    def took(self, count: int, limit: int, latest: datetime, until: datetime) -> bool:
        """Records either, for a scan that answers only a count and its latest time. Says whether there may be more."""
        if more := count == limit:
            self.reached(latest)
        else:
            self.exhausted(until)
        return more

    def rewind(self, at: datetime = START.at) -> None:
        """Moves the bookmark back, because there is a new row at this time."""
        self._rewound = min(Position(at), self._rewound or Position(at))
