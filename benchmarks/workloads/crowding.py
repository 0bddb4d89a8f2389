"""What a fleet of executors asks of Postgres and Kafka, idle and at a steady rate."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable

from benchmarks.drivers.payload import PAYLOAD
from benchmarks.harness.errors import RunFailed
from benchmarks.harness.results import Figures
from benchmarks.harness.starts import percentile
from benchmarks.harness.usage import cpu_seconds
from benchmarks.systems.base import Batch
from benchmarks.systems.duetime import DuetimeOnPostgres
from benchmarks.workloads.pacing import paced

PER_SECOND = 100
AHEAD_BATCH = 10
ENQUEUES = 61
# A session reports its transactions to the statistics some time after them: up to 15 s later if it has gone quiet.
IDLE_SETTLE_SECONDS = 16
BUSY_SETTLE_SECONDS = 5
ENQUEUE = "select duetime.enqueue('bench', $1::json, owner => 'bench')"
TRANSACTIONS = "select sum(xact_commit + xact_rollback) from pg_stat_database where datname like 'bench%'"


async def steady(system: DuetimeOnPostgres, seconds: int) -> Figures:
    """Each job is due at its own instant, one to three seconds after it was submitted with nine others."""
    rng = random.Random(1)

    async def submit(first: int) -> None:
        dues = [round(time.time() + rng.uniform(1, 3), 3) for _ in range(AHEAD_BATCH)]
        await system.submit(Batch(first, dues))

    figures = await _under_load(system, seconds, AHEAD_BATCH, submit)
    return figures | system.starts.read().lateness()


async def everything(system: DuetimeOnPostgres, seconds: int) -> Figures:
    """A large fleet takes long to start, so one run measures all its figures."""
    await asyncio.sleep(IDLE_SETTLE_SECONDS)
    figures = {f"idle.{name}": value for name, value in (await _rates(system, seconds)).items()}
    figures["enqueue_ms"] = await _enqueue_wait(system)
    figures |= await steady(system, seconds)
    single = await _under_load(system, seconds, 1, lambda number: system.submit(Batch(number, [None])))
    return figures | {f"single.{name}": value for name, value in single.items()}


async def _under_load(
    system: DuetimeOnPostgres, seconds: int, batch: int, submit: Callable[[int], Awaitable[object]]
) -> Figures:
    """The load runs before and after the window, so the window sees a steady state."""
    system.starts.clear()
    count = 0

    async def window() -> Figures:
        await asyncio.sleep(BUSY_SETTLE_SECONDS)
        rates = await _rates(system, seconds)
        if not rates["jobs_per_s"]:
            raise RunFailed(f"no job started in a window of {seconds} s")
        return rates | {"per_job": rates["transactions"] / rates["jobs_per_s"]}

    measuring = asyncio.create_task(window())
    try:
        async for _ in paced(PER_SECOND / batch):
            if measuring.done():
                break
            await submit(count)
            count += batch
    finally:
        measuring.cancel()
    await system.drained(count)
    system.starts.read().verify(count)
    return measuring.result()


async def _rates(system: DuetimeOnPostgres, seconds: int) -> Figures:
    """Transactions and starts a second, and the cores that each group of processes keeps busy."""

    async def cpu() -> Figures:
        # Reading a large fleet takes long enough to hold up the load.
        used = await asyncio.to_thread(cpu_seconds, system.groups())
        return {f"cores.{group}": each for group, each in used.items()} | {"at": time.monotonic()}

    async def counts() -> Figures:
        transactions = float(await system.servers.admin.fetchval(TRANSACTIONS))
        return {"transactions": transactions, "jobs_per_s": system.starts.count(), "at": time.monotonic()}

    def rates(before: Figures, after: Figures) -> Figures:
        elapsed = after.pop("at") - before["at"]
        return {name: (after[name] - before[name]) / elapsed for name in after}

    cpu_before = await cpu()
    await system.servers.forget_statements()
    counts_before = await counts()
    await asyncio.sleep(seconds)
    figures = rates(counts_before, await counts())
    await system.servers.print_statements()
    return figures | rates(cpu_before, await cpu())


async def _enqueue_wait(system: DuetimeOnPostgres) -> float:
    """The median, in milliseconds, from just before the COMMIT is sent until the handler starts."""
    system.starts.clear()
    connection, rng, committed = system.databases[0], random.Random(1), []
    for number in range(ENQUEUES):
        await asyncio.sleep(rng.uniform(0.01, 0.11))  # At no fixed phase to any poll.
        async with connection.transaction():
            await connection.execute(ENQUEUE, PAYLOAD.decode() % number)
            committed.append(time.time())
        await system.started(number + 1)
    await system.drained(ENQUEUES)
    starts = system.starts.read()
    starts.verify(ENQUEUES)
    pairs = zip(starts.numbers, starts.times, strict=True)
    return percentile([(at - committed[int(number)]) * 1000 for number, at in pairs], 50)
