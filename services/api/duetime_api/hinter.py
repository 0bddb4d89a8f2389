"""Publishes the hints of jobs that are due as they are submitted, so that no dispatcher has to claim them."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Collection

from duetime._wire.lanes import Lane
from duetime_core.db.database import Database
from duetime_core.hints.publisher import Publisher
from duetime_core.jobs import claims
from duetime_core.runtime.loops import Alarm, Loops

_LOOK_EVERY = 1.0
_MOST_PENDING = 100_000
_LAST_CHANCE = 1.0


class Hinter:
    """For one database. A hint that this process fails to publish is lost, and the pull finds its job."""

    def __init__(self, database: Database, publisher: Publisher | None) -> None:
        self._database, self.publisher = database, publisher
        self._readers = claims.HintReaders(any=True, lanes={})
        self._pending: defaultdict[Lane, list[bytes]] = defaultdict(list)
        self._unpublished = 0
        self._alarm = Alarm()

    def start(self, loops: Loops) -> None:
        loops.run(f"lanes {self._database.name}", self._look)
        if self.publisher:
            loops.run(f"hints {self._database.name}", self._publish, self._alarm)

    def may_claim(self, lanes: Collection[Lane]) -> bool:
        """Whether the due jobs of these lanes can do without a dispatcher. Without Kafka they all can."""
        if self.publisher is None:
            return not self._readers.any
        return self._unpublished < _MOST_PENDING and all(
            lane in self._readers.lanes and self.publisher.takes(lane) for lane in lanes
        )

    def add(self, lane: Lane, hints: list[bytes]) -> None:
        self._pending[lane] += hints
        self._unpublished += len(hints)
        self._alarm.ring()

    async def emptied(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LAST_CHANCE):
                while self._unpublished:  # noqa: ASYNC110
                    await asyncio.sleep(0.01)

    async def _look(self) -> float:
        self._readers = await claims.hint_readers(self._database)
        if self.publisher:
            self.publisher.serve(self._readers.lanes)
        return _LOOK_EVERY

    async def _publish(self) -> float:
        if self.publisher and self._pending:
            hints, self._pending = self._pending, defaultdict(list)
            await self.publisher.publish(hints)
            self._unpublished -= sum(map(len, hints.values()))
        return _LOOK_EVERY
