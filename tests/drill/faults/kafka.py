"""A Kafka that goes away, forgets, never settles, or carries what it should not."""

import asyncio
import os
import signal
import struct
import time

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from duetime_core.hints import messages
from tests.drill.faults.catalogue import KAFKA, fault
from tests.drill.faults.processes import restart
from tests.drill.stage import TOPIC

_TRAITS = {"track": KAFKA, "brokers": 1}


@fault("kafka-killed", **_TRAITS)
async def kill(stage, random, begin):
    begin()
    stage.kafka.kill()
    await asyncio.sleep(random.uniform(1, 4))
    await asyncio.to_thread(stage.kafka.start)


@fault("kafka-frozen", **_TRAITS)
async def freeze(stage, random, begin):
    begin()
    for pid in stage.kafka.pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        await asyncio.sleep(random.uniform(4, 12))
    finally:
        for pid in stage.kafka.pids:
            os.kill(pid, signal.SIGCONT)


@fault("kafka-wiped", **_TRAITS)
async def wipe(stage, random, begin):
    begin()
    await asyncio.to_thread(stage.kafka.wipe)
    await asyncio.to_thread(stage.kafka.start)


@fault("kafka-down-at-start", **_TRAITS)
async def start_services_without_it(stage, random, begin):
    begin()
    stage.kafka.kill()
    await asyncio.gather(
        *(restart(stage, [random.choice(stage.all(name))]) for name in ("dispatcher", "executor"))
    )
    await asyncio.to_thread(stage.kafka.start)


@fault("kafka-broker-lost", **_TRAITS | {"brokers": 3})
async def lose_a_broker(stage, random, begin):
    begin()
    stage.kafka.processes[random.choice(stage.kafka.nodes)].kill()
    await asyncio.sleep(random.uniform(8, 12))
    await asyncio.to_thread(stage.kafka.start)


@fault("kafka-rebalances", **_TRAITS)
async def rebalance_constantly(stage, random, begin):
    """A stranger joins the executors' group and leaves it, over and over."""
    begin()
    for _ in range(5):
        async with AIOKafkaConsumer(TOPIC, group_id=TOPIC, enable_auto_commit=False, **_options(stage)):
            await asyncio.sleep(random.uniform(0, 0.3))


@fault("kafka-garbage", **_TRAITS)
async def send_garbage(stage, random, begin):
    """Among it are well-formed hints that lie: they say that jobs which are not yet due are."""
    records = [b"", b"{}", b"\x01" * 25, b"\xff" * 25, random.randbytes(500_000), None]
    records += [
        b"\x01" + random.randbytes(16) + struct.pack(">q", due) for due in (-(2**63), -1, 0, 2**63 - 1)
    ]
    records += [random.randbytes(random.randrange(60)) for _ in range(500)]
    async with AIOKafkaProducer(**_options(stage)) as producer:
        begin()
        for _ in range(3):
            waiting = await stage.sql("SELECT id FROM duetime.jobs WHERE run_at > now() LIMIT 500")
            await _send(
                producer, records + [messages.encode(id.bytes, time.time() - 0.1) for (id,) in waiting]
            )
            await asyncio.sleep(0.5)


@fault("kafka-duplicates", **_TRAITS)
async def send_duplicates(stage, random, begin):
    """The latest hints are read back, and each is sent twice more."""
    async with (
        AIOKafkaProducer(**_options(stage)) as producer,
        AIOKafkaConsumer(**_options(stage)) as consumer,
    ):
        consumer.assign([TopicPartition(TOPIC, number) for number in await producer.partitions_for(TOPIC)])
        begin()
        for _ in range(8):
            await consumer.seek_to_end()
            await asyncio.sleep(0.3)
            batches = await consumer.getmany(timeout_ms=10_000, max_records=1000)
            await _send(producer, [record.value for batch in batches.values() for record in batch] * 2)


async def _send(producer, records):
    deliveries = [await producer.send(TOPIC, record, key=None if record else b"key") for record in records]
    await asyncio.gather(*deliveries)


def _options(stage):
    return {"bootstrap_servers": stage.kafka.bootstrap_servers}
