"""Reads one lane's hints.

Each lane has a consumer and a group of its own. A long poll on an empty lane then holds up no other, and
executors that serve different lanes never rebalance each other.
"""

import asyncio
import math
import time
from collections import deque
from typing import Protocol

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError

from duetime._wire.lanes import Lane
from duetime_core.hints import internals
from duetime_core.hints.clients import Cluster, Link, Refused
from duetime_core.hints.messages import only_hints
from duetime_core.settings import Settings

_COMMIT_EVERY = 1.0
_CHECK_EVERY = 3.0
_LEAST_SESSION = 6.0
"""The shortest session timeout that brokers allow by default."""


class Sink(Protocol):
    async def room(self) -> int:
        """Waits until it wants more hints, and says how many."""

    def add(self, hints: list[bytes]) -> None: ...

    def counts(self) -> tuple[int, int]:
        """Returns how many hints the sink has received, and how many of those, from the oldest on, it has
        dealt with.
        """


class _Rebalance(ConsumerRebalanceListener):  # type: ignore[misc]
    began_at = math.inf
    """When the one that is under way began."""

    def on_partitions_revoked(self, revoked: object) -> None:
        self.began_at = min(self.began_at, time.monotonic())

    def on_partitions_assigned(self, assigned: object) -> None:
        self.began_at = math.inf


class Consumer:
    """Reads one lane's hints into a sink.

    An offset is committed once the executor has tried to start the job, without waiting for its handler.
    """

    def __init__(self, settings: Settings, lane: Lane, sink: Sink) -> None:
        self.partitions = 0
        """How many it has been assigned."""
        self._cluster, self._lane, self._sink = Cluster(settings), lane, sink
        self.link = Link(self._cluster, str(lane))
        self._session_timeout = max(self._cluster.timeout / 2, _LEAST_SESSION)
        self._read: dict[TopicPartition, int] = {}

    async def run(self) -> None:
        await self.link.keep(self._session)

    async def _session(self) -> None:
        if refused := await self._cluster.ensure_topics([self._lane]):
            raise Refused(refused[self._lane])
        topic = self._cluster.topic(self._lane)
        consumer = AIOKafkaConsumer(
            **self._cluster.options,
            group_id=topic,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            max_partition_fetch_bytes=64 * 1024,
            fetch_max_wait_ms=500,
            consumer_timeout_ms=1000,
            session_timeout_ms=round(self._session_timeout * 1000),
            heartbeat_interval_ms=1000,
            # A full executor stops polling for as long as its jobs take. That is no reason to rebalance.
            max_poll_interval_ms=2**31 - 1,
        )
        internals.confine(internals.client_of(consumer), [topic])
        consumer.subscribe([topic], listener=(rebalance := _Rebalance()))
        self._read = {}
        try:
            async with self._cluster.started(consumer.start, consumer.stop), asyncio.TaskGroup() as tasks:
                self.link.works()
                tasks.create_task(self._feed(consumer))
                await self._commit_and_check(consumer, rebalance)
        finally:
            self.partitions = 0

    async def _feed(self, consumer: AIOKafkaConsumer) -> None:
        while True:
            # Fetch again only once the last fetch is used up. The sink holds enough to cover for that. aiokafka
            # would send a long poll for the empty partitions alone, and the full ones would wait behind it.
            consumer.pause(*consumer.assignment())
            room = await self._sink.room()
            consumer.resume(*consumer.assignment())
            internals.skip_wrapping(consumer)
            for partition, records in (await consumer.getmany(timeout_ms=5000, max_records=room)).items():
                self._read[partition] = records[-1].offset + 1
                self._sink.add(only_hints([record.value for record in records]))

    async def _commit_and_check(self, consumer: AIOKafkaConsumer, rebalance: _Rebalance) -> None:
        """Commits offsets, and checks that the broker answers.

        The consumer itself raises no error while its broker is down.
        """
        marks: deque[tuple[int, dict[TopicPartition, int]]] = deque(maxlen=60)
        checked = time.monotonic()
        while True:
            assigned = consumer.assignment()
            self.partitions = len(assigned)
            given, done = self._sink.counts()
            if self._read:
                marks.append((given, self._read))
                self._read = {}
            offsets: dict[TopicPartition, int] = {}
            while marks and marks[0][0] <= done:
                offsets |= marks.popleft()[1]
            await self._commit(
                consumer, {partition: offsets[partition] for partition in assigned & offsets.keys()}
            )
            if time.monotonic() - checked > _CHECK_EVERY:
                await self._check(consumer)
                checked = time.monotonic()
            if time.monotonic() - rebalance.began_at > 5 * self._session_timeout:
                raise KafkaError("the group does not settle")
            await asyncio.sleep(_COMMIT_EVERY)

    async def _check(self, consumer: AIOKafkaConsumer) -> None:
        async with asyncio.timeout(self._cluster.patience):
            if self._cluster.topic(self._lane) not in await consumer.topics():
                raise KafkaError("the topic is gone")

    async def _commit(self, consumer: AIOKafkaConsumer, offsets: dict[TopicPartition, int]) -> None:
        if not offsets:
            return
        try:
            async with asyncio.timeout(self._cluster.patience):
                await consumer.commit(offsets)
        except (CommitFailedError, IllegalStateError):
            return  # A rebalance. The partitions' next holder gets some hints again, and they start nothing.
