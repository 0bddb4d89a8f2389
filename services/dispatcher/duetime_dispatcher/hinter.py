"""Publishes each claimed job's hint just before it is due, by the database's clock and with no write to it."""

from duetime._wire.ids import SHARDS
from duetime._wire.lanes import Lane
from duetime_core.db.database import Database, Row
from duetime_core.hints import messages
from duetime_core.hints.publisher import Publisher
from duetime_core.runtime.loops import Alarm
from duetime_core.telemetry import traces
from duetime_dispatcher import metrics
from duetime_dispatcher.membership import Membership
from duetime_dispatcher.wheel import Wheel

LEAST_AHEAD, MOST_AHEAD = 0.015, 0.05
"""An executor holds a hint until its instant. So the way through Kafka adds no lateness, and jobs that are due
close together share a request, which costs a hundred times what a hint does."""

_MOST = 6000
_LONGEST_WAIT = 1.0  # Wake at least this often, in case the database's clock has been set forward.


class Hinter:
    def __init__(self, database: Database, membership: Membership, publisher: Publisher) -> None:
        self._clock, self._membership, self._publisher = database.clock, membership, publisher
        self.wheel = Wheel()
        self.alarm = Alarm()
        metrics.wheel.labels(database.name).set_function(self.wheel.__len__)

    def can_publish(self) -> bool:
        return self._publisher.link.up

    def add(self, claimed: list[Row]) -> None:
        before = self.wheel.next_due()
        for row in claimed:
            due = row["due"]
            self.wheel.add(Lane(row["queue"], row["urgency"]), due, messages.encode(row["id_bytes"], due))
        if traces.tracer:
            traces.tracer.claimed(claimed)
        if self.wheel.next_due() < before:
            self.alarm.ring()

    async def step(self) -> float:
        # If a shard has moved to another dispatcher, that one publishes its hints.
        shards = self._membership.shards
        now = self._clock.time()
        taken = self.wheel.take(now + MOST_AHEAD, _MOST)
        spans = traces.tracer.dispatching(taken, shards, now) if traces.tracer else []
        due = {
            lane: ours
            for lane, batch in taken.items()
            if (ours := [hint for hint in batch if hint[messages.SHARD_BYTE] % SHARDS in shards])
        }
        if due:
            await self._publisher.publish(due)
        for span in spans:
            span.end()
        return min(self.wheel.next_due() - LEAST_AHEAD - self._clock.time(), _LONGEST_WAIT)
