"""Idle cost and the latency of reads, as first the schedules grow tenfold and then history a hundredfold."""

import json
import time

from benchmarks.harness.results import Figures
from benchmarks.scale.copying import multiply_history, multiply_schedules
from benchmarks.scale.creating import create_hourly
from benchmarks.systems.base import Batch
from benchmarks.systems.duetime import DuetimeOnPostgres
from benchmarks.workloads.latency import idle
from benchmarks.workloads.pacing import in_batches, paced

DAY = 86_400
IDLE_SECONDS = 15
PASSES = 30
SECONDS_PER_PASS = 1.5
STAGES = {
    "small": "1 million schedules",
    "schedules": "10 million schedules",
    "history": "And 10 million rows of history",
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
    figures |= await _probe(system, "small")
    await multiply_schedules(database, 10)
    figures |= await _probe(system, "schedules")
    await multiply_history(database, 100)
    return figures | await _probe(system, "history")


async def _run_jobs(system: DuetimeOnPostgres, count: int) -> None:
    await in_batches(
        range(count),
        system.load_batch,
        lambda numbers: system.submit(Batch(numbers.start, [None] * len(numbers))),
    )
    await system.drained(count)


async def _probe(system: DuetimeOnPostgres, stage: str) -> Figures:
    # Otherwise the probe would measure Postgres digesting the load.
    await system.databases[0].execute("vacuum analyze")
    await system.databases[0].execute("checkpoint")
    sizes = {
        table: await system.total(f"select count(*) from duetime.{table}")
        for table in ("schedules", "history")
    }
    print(
        f"    probing {sizes['schedules']:,} schedules and {sizes['history']:,} rows of history", flush=True
    )
    usage = await idle(system, IDLE_SECONDS)
    busy = sum(usage[f"cpu_s.{group}"] for group in ("postgres", "api", "dispatcher", "executors"))
    figures = sizes | {"idle_percent": 100 * busy / usage["metered_s"]} | await _reads(system)
    return {f"{stage}.{name}": value for name, value in figures.items()}


async def _reads(system: DuetimeOnPostgres) -> Figures:
    job = json.loads(await system.api.request("GET", "/jobs?limit=1"))["items"][0]["id"]
    schedule = json.loads(await system.api.request("GET", "/schedules/by-name/customer-0"))["id"]
    took: dict[str, list[float]] = {read: [] for read in READS}
    async for _ in paced(1 / SECONDS_PER_PASS, PASSES):
        for read in READS:
            began = time.perf_counter()
            await system.api.request("GET", read.format(job=job, schedule=schedule))
            took[read].append((time.perf_counter() - began) * 1000)
    # A shared machine runs at half speed for seconds on end. That only ever adds time, so the fastest pass
    # compares best between stages. The slowest is kept as well, because a cache would hide a growing cost.
    fastest = {f"ms.{read}": min(times) for read, times in took.items()}
    slowest = {f"max_ms.{read}": max(times) for read, times in took.items()}
    return fastest | slowest | {"slowest_ms": max(slowest.values())}
