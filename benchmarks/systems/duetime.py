"""Duetime as its users run it: the `duetime` command, default settings, and HTTP behind an API key."""

import asyncio
import json
import sys
import time
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import msgspec
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from benchmarks.drivers.payload import PAYLOAD
from benchmarks.harness.connection import Service
from benchmarks.harness.errors import RunFailed
from benchmarks.harness.kafka import delete_topics
from benchmarks.harness.processes import free_ports
from benchmarks.harness.servers import Servers
from benchmarks.systems.base import Batch, Fleet, System
from benchmarks.systems.producers import Producers
from duetime import Client

LANES = 3
LEAST_PARTITIONS = 12
STARTED_AT_ONCE = 12
READY_POLL_SECONDS = 0.1
# A failing job's retry is put off, so that a run has one attempt of each job.
LATE_RETRY = b',"backoff":{"initial":"1h"}'
RETRIES_LATE = "run_at > now() + interval '10 minutes'"


@lru_cache(maxsize=4096)
def rfc3339(instant: float) -> bytes:
    return datetime.fromtimestamp(instant, UTC).isoformat().encode()


def job_request(
    number: int, due: float | None = None, keyed: bool = False, sequences: int = 0, more: bytes = b""
) -> bytes:
    run_at = b',"run_at":"%b"' % rfc3339(due) if due else b""
    key = b',"key":"order-%d"' % number if keyed else b""
    sequence = b',"sequence":"account-%d"' % (number % sequences) if sequences else b""
    return b'{"type":"bench","payload":%b%b%b%b%b}' % (PAYLOAD % number, run_at, key, sequence, more)


class DuetimeOnPostgres(System):
    name = "duetime-postgres"
    title = "Duetime, Postgres alone"
    live_table = "duetime.jobs"
    load_rate = 18_000

    api: Service
    client: Client

    def __init__(self, servers: Servers, fleet: Fleet, folder: Path) -> None:
        super().__init__(servers, fleet, folder)
        self._services: dict[str, list[Service]] = {}
        self._producers = Producers(self.processes)
        self._options = b""
        if fleet.handler == "failing":
            self._options, self.live_table = LATE_RETRY, f"duetime.jobs where not {RETRIES_LATE}"

    @classmethod
    def install(cls) -> dict[str, str]:
        return {"Duetime": version("duetime")}

    def python(self) -> Path:
        return Path(sys.executable)

    def command(self) -> tuple[object, ...]:
        return self.python(), "-m", "duetime_cli"

    async def start(self) -> None:
        self.processes.env["DUETIME_DATABASE_URL"] = " ".join(self.urls)
        await self.processes.run(*self.command(), "migrate")
        key = await self._create_key()
        api, *ports = free_ports(1 + self.fleet.dispatchers + self.fleet.executors)
        self.api = Service(api, key)
        self.client = Client(f"http://127.0.0.1:{api}", key or "")
        self._executor_ports = ports[self.fleet.dispatchers :]
        await self._serve("api", [api], "api")
        await self._serve("dispatcher", ports[: self.fleet.dispatchers], "dispatcher")
        await self.start_executors()
        if self.fleet.sdk:
            producer = self.python(), "-m", "benchmarks.drivers.duetime_producer"
            await self._producers.start(*producer, f"http://127.0.0.1:{api}", key or "")
        await self.ready()
        if self.fleet.at_once or self.fleet.per_second:
            rate = self.fleet.per_second and f"{self.fleet.per_second}/s"
            await self.limit("bench", concurrency=self.fleet.at_once, rate=rate)

    async def limit(self, job_type: str, **bounds: object) -> None:
        await self.api.request(
            "PUT", f"/limits/{job_type}", msgspec.json.encode({"types": [job_type]} | bounds)
        )

    async def ready(self) -> None:
        await self.until(self._ready, "the services to be ready", READY_POLL_SECONDS)

    async def start_executors(self) -> None:
        command = ("executor", "benchmarks.drivers.duetime_app:app")
        command += ("--concurrency", self.fleet.concurrency) if self.fleet.concurrency else ()
        processes = ("--processes", self.fleet.processes) if self.fleet.processes > 1 else ()
        await self._serve("executors", self._executor_ports, *command, *processes, *self.fleet.options)

    async def submit(self, batch: Batch) -> float:
        if self.fleet.sdk:
            return await self._producers.submit(batch)
        began = time.time()
        numbered = enumerate(batch.dues, batch.first)
        jobs = [
            job_request(number, due, batch.keyed, self.fleet.sequences, self._options)
            for number, due in numbered
        ]
        if len(jobs) == 1:
            await self.api.request("POST", "/jobs", jobs[0])
        else:
            await self.create("jobs", jobs)
        return began

    async def fan_in(self, count: int) -> float:
        """Through the Python client, as Celery's producer goes through Celery."""

        def job(type: str, number: int) -> dict[str, object]:
            return {"type": type, "payload": json.loads(PAYLOAD % number)}

        def submit() -> float:
            began = time.time()
            with self.client.batch(then=job("bench.then", count)) as batch:
                batch.submit_many(job("bench", number) for number in range(count))
            return began

        return await asyncio.to_thread(submit)

    async def submit_requests(self, requests: Iterable[dict[str, object]]) -> None:
        await self.create("jobs", [msgspec.json.encode(request) for request in requests])

    async def create_schedules(self, numbers: range, timings: Iterable[bytes]) -> None:
        """Create a named schedule for each number. A timing is the JSON members that say when it runs."""
        schedules = [
            b'{"name":"customer-%d",%b,"job":%b}' % (number, timing, job_request(number))
            for number, timing in zip(numbers, timings, strict=True)
        ]
        await self.create("schedules", schedules)

    async def starts_by_way(self) -> dict[str, float]:
        ways: Counter[str] = Counter()
        for executor in self._services["executors"]:
            for sample in await _samples(executor, "duetime_jobs_started_total"):
                ways[sample.labels["via"]] += sample.value
        return ways

    async def stop(self) -> None:
        await super().stop()
        if self._services:
            self.client.close()
        for services in self._services.values():
            for service in services:
                service.close()

    async def _create_key(self) -> str | None:
        return await self.processes.run(
            *self.command(), "keys", "create", "--owner", "bench", "--role", "admin"
        )

    async def create(self, kind: str, requests: list[bytes]) -> None:
        body = b'{"%b":[%b]}' % (kind.encode(), b",".join(requests))
        answer = await self.api.request("POST", f"/{kind}/batch", body)
        if (created := answer.count(b'"created"')) != len(requests):
            raise RunFailed(f"a batch of {len(requests):,} {kind} created {created:,}")

    async def _serve(self, group: str, ports: list[int], *command: object) -> None:
        started = self._services[group] = []
        for port in ports:
            if (
                started and len(started) % STARTED_AT_ONCE == 0
            ):  # Or a large fleet would outlast the patience.
                await self.ready()
            started.append(Service(port))
            await self.processes.start(
                group, *self.command(), *command, "--host", "127.0.0.1", "--port", port
            )

    async def _ready(self) -> bool:
        try:
            for services in self._services.values():
                for service in services:
                    await service.request("GET", "/readyz")
        except (OSError, RunFailed):
            return False
        return True


class Duetime(DuetimeOnPostgres):
    name = "duetime"
    title = "Duetime"
    needs_kafka = True

    async def start(self) -> None:
        self.processes.env["DUETIME_KAFKA_BOOTSTRAP_SERVERS"] = self.servers.kafka.bootstrap_servers
        self.processes.env["DUETIME_KAFKA_TOPIC_PREFIX"] = f"bench{time.time_ns()}"
        self.processes.env["DUETIME_KAFKA_PARTITIONS"] = str(self._partitions)
        await super().start()
        if self.fleet.executors:
            every = READY_POLL_SECONDS * max(self.fleet.executors / 4, 1)
            # Readiness ignores Kafka.
            await self.until(self._balanced, "the executors to share the partitions", every)

    async def stop(self) -> None:
        await super().stop()
        await delete_topics(self.servers.kafka)

    @property
    def _partitions(self) -> int:
        return max(self.fleet.executors, LEAST_PARTITIONS)

    async def _balanced(self) -> bool:
        shares = [
            sum(sample.value for sample in await _samples(executor, "duetime_kafka_partitions_assigned"))
            for executor in self._services["executors"]
        ]
        lanes = self.fleet.options.count("--urgency") or LANES
        is_even = min(shares) > 0 and max(shares) - min(shares) <= lanes
        return is_even and sum(shares) == lanes * self._partitions


async def _samples(service: Service, name: str) -> list[Sample]:
    families = text_string_to_metric_families((await service.request("GET", "/metrics")).decode())
    return [sample for family in families for sample in family.samples if sample.name == name]
