"""Steady load while a long transaction keeps Postgres from removing any dead row."""

import time

import asyncpg

from benchmarks.harness.errors import RunFailed
from benchmarks.harness.results import Figures
from benchmarks.systems.base import Batch, System
from benchmarks.workloads.metering import metered
from benchmarks.workloads.pacing import paced

PER_SECOND = 1000
BATCH = 50
AHEAD_SECONDS = 2
HOLDS_BACK_VACUUM = "select backend_xmin is not null from pg_stat_activity where pid = $1"


async def snapshot(system: System, seconds: int) -> Figures:
    count = seconds * PER_SECOND
    reader = await asyncpg.connect(system.urls[0])
    try:
        await reader.execute("begin isolation level repeatable read; select count(*) from duetime.history")
        # Due times are fixed in advance, so a slow submit counts as lateness and does not lighten the load.
        first = time.time() + AHEAD_SECONDS
        async with metered(system) as usage:
            async for call in paced(PER_SECOND / BATCH, count // BATCH):
                numbers = range(call * BATCH, (call + 1) * BATCH)
                await system.submit(Batch(numbers.start, [first + n / PER_SECOND for n in numbers]))
            await system.drained(count)
        if not await system.databases[0].fetchval(HOLDS_BACK_VACUUM, reader.get_server_pid()):
            raise RunFailed("the snapshot was not held to the end")
    finally:
        reader.terminate()
    starts = system.starts.read()
    starts.verify(count)
    last_fifth = starts.due_between(first + 0.8 * seconds, first + seconds)
    return starts.lateness() | {"last_p99_ms": last_fifth.lateness()["p99_ms"]} | usage
