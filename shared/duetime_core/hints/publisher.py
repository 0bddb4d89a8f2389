"""Sends hints to their lanes' topics."""

import asyncio
import itertools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.cluster import ClusterMetadata
from aiokafka.errors import BrokerResponseError, KafkaError, RequestTimedOutError
from prometheus_client import Counter

from duetime._wire.lanes import Lane
from duetime_core.hints import internals
from duetime_core.hints.clients import Cluster, Link, report_refusal
from duetime_core.settings import Settings

_LARGEST_RUN = 500
_CHECK_EVERY = 5.0
_UNTIL_TOPIC_SHOWS = 0.1
_AFTER_REFUSAL = 10.0
_PROBATION = 60.0
"""One delivery does not clear a lane, since only some of its partitions may fail."""

_published = Counter("duetime_hints_published", "Hints that Kafka took.")
_dropped = Counter(
    "duetime_hints_dropped", "Hints left to the pull: Kafka was down, or the lane has no topic."
)


class _Refusal(NamedTuple):
    reason: str
    until: float


class Publisher:
    """Publishes hints to Kafka. Run `run` as a task, to keep it connected.

    A lane whose topic is missing or refuses hints is left out, and the others go on.
    """

    def __init__(self, settings: Settings) -> None:
        self.cluster = Cluster(settings)
        self.link = Link(self.cluster, "publisher")
        self._executors: Mapping[Lane, int] = {}
        self._lanes: dict[str, Lane] = {}
        """By topic. It only grows, since each database gives its own list."""
        self._partitions: dict[Lane, list[int]] = {}
        self._refusals: dict[Lane, _Refusal] = {}
        self._under_way: dict[asyncio.Future[Any], Lane] = {}
        self._producer: AIOKafkaProducer | None = None
        self._failure: Exception | None = None
        self._attention = asyncio.Event()
        self._turns: dict[Lane, Iterator[int]] = {}

    def serve(self, executors: Mapping[Lane, int]) -> None:
        """The lanes that have topics, and how many executors each has now."""
        if new := executors.keys() - set(self._lanes.values()):
            self._lanes |= {self.cluster.topic(lane): lane for lane in new}
            self._attention.set()
        self._executors = executors

    async def run(self) -> None:
        await self.link.keep(self._session)

    def takes(self, lane: Lane) -> bool:
        """Whether it expects to publish a hint for this lane now."""
        return self.link.up and self._producer is not None and self._is_open(lane)

    async def publish(self, hints: Mapping[Lane, Sequence[bytes]]) -> int:
        """Publishes hints, and returns how many Kafka accepted.

        The rest are dropped, and the pull finds their jobs.
        """
        published = await self._deliver(hints)
        _published.inc(published)
        _dropped.inc(sum(map(len, hints.values())) - published)
        return published

    async def _deliver(self, hints: Mapping[Lane, Sequence[bytes]]) -> int:
        if not (producer := self._producer):
            return 0
        deliveries: list[tuple[asyncio.Future[Any], Lane, int]] = []
        try:
            async with asyncio.timeout(self.cluster.patience):
                for lane in filter(self._is_open, hints):
                    for partition, run in self._spread(lane, hints[lane]):
                        deliveries.append((await self._send(producer, lane, partition, run), lane, len(run)))
                if deliveries:
                    await asyncio.wait([delivery for delivery, _, _ in deliveries])
            return sum(count for delivery, lane, count in deliveries if self._arrived(delivery, lane))
        except Exception as error:
            if producer is self._producer:
                self._producer, self._failure = None, error
                self._attention.set()
            return 0

    def _is_open(self, lane: Lane) -> bool:
        return lane in self._partitions and not self._is_refused(lane)

    def _is_refused(self, lane: Lane) -> bool:
        return lane in self._refusals and time.monotonic() < self._refusals[lane].until

    async def _send(
        self, producer: AIOKafkaProducer, lane: Lane, partition: int, hints: Sequence[bytes]
    ) -> asyncio.Future[Any]:
        batch = producer.create_batch()
        for hint in hints:
            batch.append(key=None, value=hint, timestamp=None)
        # All lanes wait while one's hints are retried, so a lane that has been refused gets one try.
        internals.retry_for(producer, 0 if lane in self._refusals else self.cluster.timeout)
        delivery: asyncio.Future[Any] = await producer.send_batch(
            batch, self.cluster.topic(lane), partition=partition
        )
        self._under_way[delivery] = lane
        delivery.add_done_callback(self._forget)
        return delivery

    def _forget(self, delivery: asyncio.Future[Any]) -> None:
        del self._under_way[delivery]
        if not delivery.cancelled():
            delivery.exception()  # Or asyncio would log it, if `publish` has stopped waiting.

    def _arrived(self, delivery: asyncio.Future[Any], lane: Lane) -> bool:
        """Raises an error that is not the lane's own."""
        if delivery.cancelled():
            return False
        try:
            delivery.result()
        except RequestTimedOutError:
            raise
        except BrokerResponseError as error:
            self._refuse(lane, f"Kafka does not take hints for {self.cluster.topic(lane)}: {error}")
            return False
        except KafkaError:
            if lane not in self._refusals:
                raise
            return False  # Its one try met a closed connection, as when a token has expired.
        if lane in self._refusals and time.monotonic() > self._refusals[lane].until + _PROBATION:
            del self._refusals[lane]
        return True

    def _refuse(self, lane: Lane, reason: str) -> None:
        if lane not in self._refusals or self._refusals[lane].reason != reason:
            report_refusal(str(lane), reason, client="publisher")
        self._refusals[lane] = _Refusal(reason, time.monotonic() + _AFTER_REFUSAL)

    def _spread(self, lane: Lane, hints: Sequence[bytes]) -> Iterable[tuple[int, Sequence[bytes]]]:
        """Neighbouring partitions belong to different executors, so even a small burst reaches them all."""
        partitions, turn = self._partitions[lane], self._turns.setdefault(lane, itertools.count())
        runs = max(1, min(self._executors.get(lane, 1), len(partitions)))
        runs *= -(-len(hints) // (runs * _LARGEST_RUN))
        size = -(-len(hints) // runs)
        for first in range(0, len(hints), size):
            yield partitions[next(turn) % len(partitions)], hints[first : first + size]

    async def _session(self) -> None:
        producer = AIOKafkaProducer(**self.cluster.options, acks="all", max_batch_size=64 * 1024)
        internals.confine(producer.client, self._lanes)
        self._partitions, self._failure = {}, None
        producer.client.cluster.add_listener(self._note_partitions)
        try:
            async with self.cluster.started(producer.start, producer.stop):
                self._producer = producer
                while self._failure is None:
                    self._attention.clear()
                    await self._refresh(producer)
                    self.link.works()
                    await _within(_UNTIL_TOPIC_SHOWS if self._missing() else _CHECK_EVERY, self._attention)
                raise self._failure
        finally:
            self._producer = None
            producer.client.cluster.remove_listener(self._note_partitions)

    async def _refresh(self, producer: AIOKafkaProducer) -> None:
        await self._update_metadata(producer)
        if missing := self._missing():
            for lane, reason in (await self.cluster.ensure_topics(missing)).items():
                self._refuse(lane, reason)
            await self._update_metadata(producer)

    async def _update_metadata(self, producer: AIOKafkaProducer) -> None:
        async with asyncio.timeout(self.cluster.patience):
            if not await producer.client.force_metadata_update():
                raise KafkaError("no broker answers")

    def _missing(self) -> list[Lane]:
        return [
            lane for lane in self._lanes.values() if not (lane in self._partitions or self._is_refused(lane))
        ]

    def _note_partitions(self, metadata: ClusterMetadata) -> None:
        partitions = {
            lane: sorted(metadata.available_partitions_for_topic(topic) or every)
            for topic, lane in self._lanes.items()
            if (every := metadata.partitions_for_topic(topic))
        }
        if lost := self._partitions.keys() - partitions.keys():
            self._attention.set()
            for delivery, lane in self._under_way.items():
                if lane in lost:  # Or the other lanes' hints would wait until it timed out.
                    delivery.cancel()
        self._partitions = partitions


async def _within(seconds: float, event: asyncio.Event) -> None:
    timer = asyncio.get_running_loop().call_later(seconds, event.set)
    try:
        await event.wait()
    finally:
        timer.cancel()
