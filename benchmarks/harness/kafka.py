"""Brings a new broker to the state of one in service, and tidies it between runs."""

import asyncio
import itertools
import logging
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import psutil
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from duetime_cli.local import LocalKafka

TOPIC = "warm-up"
PARTITIONS = 12
TRAFFIC_SECONDS = 20
QUIET_PERCENT = 10
QUIET_PATIENCE_SECONDS = 20


async def warm_up(kafka: LocalKafka) -> None:
    """The JVM compiles a path after thousands of calls, so this makes many small requests."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # It complains while a new topic has no leader.
    async with _admin(kafka) as admin:
        await admin.create_topics([NewTopic(TOPIC, PARTITIONS, replication_factor=1)])
    deadline = time.monotonic() + TRAFFIC_SECONDS
    await asyncio.gather(_produce(kafka, deadline), _consume(kafka, deadline))
    _retire_compiler(kafka)
    # What it had begun would take a core from whichever system ran first.
    broker = psutil.Process(kafka.pids[0])
    while broker.cpu_percent(0.5) > QUIET_PERCENT and time.monotonic() < deadline + QUIET_PATIENCE_SECONDS:
        pass


async def delete_topics(kafka: LocalKafka) -> None:
    async with _admin(kafka) as admin:
        if topics := [topic for topic in await admin.list_topics() if not topic.startswith("__")]:
            await admin.delete_topics(topics)


def _retire_compiler(kafka: LocalKafka) -> None:
    """Keep what the optimising compiler has made, and leave any other code to the quick one.

    Otherwise it takes a third of a core for minutes more, a cost that a broker in service has long paid.
    """
    directives = kafka.directory / "directives.json"
    directives.write_text('[{"match": "*.*", "c2": {"Exclude": true}}]')
    jcmd = kafka.java.resolve().with_name("jcmd")
    command = [jcmd, str(kafka.pids[0]), "Compiler.directives_add", f'"{directives}"']
    if not jcmd.exists() or b"added" not in subprocess.run(command, capture_output=True).stdout:
        print(f"{jcmd} is missing or failed, so Kafka's compiler will add to Duetime's lateness.", flush=True)


async def _produce(kafka: LocalKafka, deadline: float) -> None:
    async with AIOKafkaProducer(bootstrap_servers=kafka.bootstrap_servers, acks="all") as producer:
        partitions = itertools.cycle(range(PARTITIONS))
        while time.monotonic() < deadline:
            await producer.send_and_wait(TOPIC, bytes(24), partition=next(partitions))


async def _consume(kafka: LocalKafka, deadline: float) -> None:
    options = {"group_id": TOPIC, "fetch_max_wait_ms": 50, "auto_commit_interval_ms": 10}
    async with AIOKafkaConsumer(TOPIC, bootstrap_servers=kafka.bootstrap_servers, **options) as consumer:
        while time.monotonic() < deadline:
            await consumer.getmany(timeout_ms=100)


@asynccontextmanager
async def _admin(kafka: LocalKafka) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka.bootstrap_servers)
    try:
        await admin.start()
        yield admin
    finally:
        await admin.close()
