"""Idle cost and the time of uncached reads, as first the schedules grow, then history, and then the live jobs."""

import json
import time
from contextlib import closing, suppress
from statistics import median

from benchmarks.harness.connection import Service
from benchmarks.harness.errors import RunFailed
from benchmarks.harness.processes import PYTHON, free_ports
from benchmarks.harness.results import Figures
from benchmarks.scale.copying import multiply_history, multiply_jobs, multiply_schedules
from benchmarks.scale.creating import create_hourly
from benchmarks.systems.base import Batch
from benchmarks.systems.duetime import DuetimeOnPostgres, rfc3339
from benchmarks.workloads.latency import idle
from benchmarks.workloads.pacing import in_batches, paced

DAY = 86_400
IDLE_SECONDS = 15
PASSES = 15
SECONDS_PER_PASS = 1.5
STAGES = {
    "small": "1 million schedules, 200,000 live jobs",
    "schedules": "10 million schedules",
    "history": "And 10 million rows of history",
    "live": "And 2 million live jobs",
}
# A filter that matches nothing is the hard case: no early match ends its scan.
READS = [
    "/jobs/{job}",
    "/jobs",
    "/jobs?status=waiting",
    "/jobs?status=dead",
    "/jobs?status=cancelled",
    "/jobs?queue=absent",
    "/jobs?type=absent",
    "/jobs?error_contains=absent",
    "/jobs?schedule_id={schedule}",
    "/jobs?created_before=2020-01-01T00:00:00Z",
    "/jobs?run_before=2020-01-01T00:00:00Z",
    "/jobs?finished_before=2020-01-01T00:00:00Z",
    "/schedules/{schedule}",
    "/schedules/{schedule}/runs",
    "/schedules/by-name/customer-0",
    "/schedules",
    "/schedules?name_prefix=customer-1",
    "/schedules?paused=true",
    "/schedules?silent=true",
    "/queues",
    "/forecast?horizon=1h",
    "/status",
    "/metrics",
]


async def growth(system: DuetimeOnPostgres, count: int) -> Figures:
    """`count` is the final number of schedules and of finished jobs. No schedule is due before tomorrow."""
    [database] = system.databases
    figures = await create_hourly(system, count // 10, first_slot_after=DAY)
    await _run_jobs(system, count // 100 - await system.total("select count(*) from duetime.history"))
    await _add_live_jobs(system, count // 50)
    with closing(await _uncached_api(system)) as api:
        figures |= await _probe(system, api, "small")
        await multiply_schedules(database, 10)
        figures |= await _probe(system, api, "schedules")
        await multiply_history(database, 100)
        figures |= await _probe(system, api, "history")
        await multiply_jobs(database, 10)
        return figures | await _probe(system, api, "live")


async def _run_jobs(system: DuetimeOnPostgres, count: int) -> None:
    await in_batches(
        range(count),
        system.load_batch,
        lambda numbers: system.submit(Batch(numbers.start, [None] * len(numbers))),
    )
    await system.drained(count)


async def _add_live_jobs(system: DuetimeOnPostgres, count: int) -> None:
    """Half are overdue in a paused queue, and half are due in the course of tomorrow."""
    await system.api.request("PATCH", "/queues/behind", b'{"paused":true}')
    now = time.time()

    def job(number: int) -> dict[str, object]:
        queue, due = ("behind", now) if number % 2 else ("default", now + DAY + DAY * number // count)
        return {"type": "bench", "queue": queue, "run_at": rfc3339(due).decode()}

    await in_batches(range(count), system.load_batch, lambda some: system.submit_requests(map(job, some)))


async def _uncached_api(system: DuetimeOnPostgres) -> Service:
    key = await system.processes.run(
        *system.command(), "keys", "create", "--owner", "bench", "--role", "admin"
    )
    api = Service(*free_ports(1), key)
    command = *PYTHON, "benchmarks.drivers.uncached_api", "api", "--host", "127.0.0.1", "--port", api.port
    await system.processes.start("uncached-api", *command)

    async def ready() -> bool:
        with suppress(OSError, RunFailed):
            return bool(await api.request("GET", "/readyz"))
        return False

    await system.until(ready, "the API without caches to be ready", every=0.1)
    return api


async def _probe(system: DuetimeOnPostgres, api: Service, stage: str) -> Figures:
    # Otherwise the probe would measure Postgres digesting the load.
    await system.databases[0].execute("vacuum analyze")
    await system.databases[0].execute("checkpoint")
    sizes = {
        table: await system.total(f"select count(*) from duetime.{table}")
        for table in ("schedules", "history", "jobs")
    }
    print(
        "    probing " + ", ".join(f"{rows:,} rows of {table}" for table, rows in sizes.items()), flush=True
    )
    usage = await idle(system, IDLE_SECONDS)
    busy = sum(usage[f"cpu_s.{group}"] for group in ("postgres", "api", "dispatcher", "executors"))
    figures = sizes | {"idle_percent": 100 * busy / usage["metered_s"]} | await _reads(api)
    return {f"{stage}.{name}": value for name, value in figures.items()}


async def _reads(api: Service) -> Figures:
    job = json.loads(await api.request("GET", "/jobs?limit=1"))["items"][0]["id"]
    schedule = json.loads(await api.request("GET", "/schedules/by-name/customer-0"))["id"]
    took: dict[str, list[float]] = {read: [] for read in READS}
    async for _ in paced(1 / SECONDS_PER_PASS, PASSES):
        for read in READS:
            began = time.perf_counter()
            await api.request("GET", read.format(job=job, schedule=schedule))
            took[read].append((time.perf_counter() - began) * 1000)
    usual = {f"median_ms.{read}": median(times) for read, times in took.items()}
    slowest = {f"max_ms.{read}": max(times) for read, times in took.items()}
    return usual | slowest | {"slowest_ms": max(slowest.values())}
