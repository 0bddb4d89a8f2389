"""Holds the next minute's hints until they are due."""

import heapq
import math
from collections import deque

from duetime._wire.lanes import Lane
from duetime_core.hints.messages import SIZE

CAPACITY = 128 * 1024 * 1024
"""In bytes: five million hints that are due together, or a quarter of a million that are not."""
FAR_SHARE = 0.7
"""Jobs that are minutes off leave the rest of it to those that are due sooner."""

_BUCKET = 400  # Bytes of overhead for each bucket, besides its hints.


class Wheel:
    """A bucket for each millisecond and lane, with its hints packed end to end. It does no I/O."""

    def __init__(self) -> None:
        self.bytes = 0
        self._count = 0
        self._ticks: list[int] = []
        self._buckets: dict[int, dict[Lane, bytearray]] = {}
        self._ready: dict[Lane, deque[bytearray]] = {}

    def __len__(self) -> int:
        return self._count

    def add(self, lane: Lane, due: float, hint: bytes) -> None:
        tick = math.ceil(due * 1000)
        if (lanes := self._buckets.get(tick)) is None:
            lanes = self._buckets[tick] = {}
            heapq.heappush(self._ticks, tick)
        if (bucket := lanes.get(lane)) is None:
            bucket = lanes[lane] = bytearray()
            self.bytes += _BUCKET
        bucket += hint
        self.bytes += SIZE
        self._count += 1

    def next_due(self) -> float:
        """When the next hint is due: zero if the last `take` left some behind, and infinity if there are
        none.
        """
        if self._ready:
            return 0
        return self._ticks[0] / 1000 if self._ticks else math.inf

    def take(self, now: float, most: int) -> dict[Lane, list[bytes]]:
        """Up to `most` due hints of each lane, so that a spike on one lane delays no other."""
        while self._ticks and self._ticks[0] <= now * 1000:
            for lane, bucket in self._buckets.pop(heapq.heappop(self._ticks)).items():
                self._ready.setdefault(lane, deque()).append(bucket)
        return {lane: self._take_ready(lane, most) for lane in list(self._ready)}

    def _take_ready(self, lane: Lane, most: int) -> list[bytes]:
        buckets = self._ready[lane]
        hints: list[bytes] = []
        while buckets and len(hints) < most:
            packed = bytes(buckets[0][: (most - len(hints)) * SIZE])
            del buckets[0][: len(packed)]
            hints += [packed[start : start + SIZE] for start in range(0, len(packed), SIZE)]
            if not buckets[0]:
                buckets.popleft()
                self.bytes -= _BUCKET
        if not buckets:
            del self._ready[lane]
        self.bytes -= len(hints) * SIZE
        self._count -= len(hints)
        return hints
