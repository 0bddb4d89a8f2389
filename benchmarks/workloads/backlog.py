"""Catching up after the executors were away, while new jobs keep coming."""

import time

from benchmarks.harness.errors import RunFailed
from benchmarks.harness.results import Figures
from benchmarks.systems.base import Batch
from benchmarks.systems.duetime import DuetimeOnPostgres
from benchmarks.workloads.metering import metered
from benchmarks.workloads.pacing import in_batches, paced

PER_SECOND = 72


async def backlog(system: DuetimeOnPostgres, count: int) -> Figures:
    """Timed from the first start after the executors' return until nothing is left."""
    await system.processes.stop("executors")
    outage = time.time() - count / PER_SECOND
    await in_batches(
        range(count),
        system.load_batch,
        lambda numbers: system.submit(Batch(numbers.start, [outage + n / PER_SECOND for n in numbers])),
    )
    submitted = count
    async with metered(system) as usage:
        await system.start_executors()
        await system.started(1)
        async for _ in paced(PER_SECOND):
            # Caught up means that no more than a second's arrivals are waiting.
            if system.starts.count() >= submitted - PER_SECOND:
                break
            if submitted > 2 * count + 60 * PER_SECOND:
                raise RunFailed("the backlog does not shrink")
            await system.submit(Batch(submitted, [None]))
            submitted += 1
        stored_at = await system.drained(submitted)
        await system.ready()
    starts = system.starts.read()
    starts.verify(submitted)
    return {"jobs": submitted, "seconds": stored_at - min(starts.times)} | usage
