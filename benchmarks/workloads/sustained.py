"""Submitting and running at once, as fast as the system can, with every cost on the same cores."""

import time

from benchmarks.harness.results import Figures
from benchmarks.systems.base import Batch, System
from benchmarks.workloads.metering import cpu_per_job, metered
from benchmarks.workloads.pacing import together

BATCH = 1000
# Producers hold back while this many jobs wait, so the rate is one that the executors really keep up. It is
# more than any system here starts at once. If a system slows down, its lag grows in proportion.
WINDOW = 6000


async def submit_and_run(system: System, count: int) -> Figures:
    """One producer submits jobs for now. Timed from before its first call until the last outcome is stored."""
    count = min(count, system.longest_backlog)
    async with metered(system) as usage:
        began = time.time()
        for first in range(0, count, BATCH):
            await system.submit(Batch(first, [None] * min(BATCH, count - first)))
        seconds = await system.drained(count) - began
    system.starts.read().verify(count)
    return (
        {"jobs": count, "seconds": seconds, "jobs_per_s": count / seconds} | usage | cpu_per_job(usage, count)
    )


async def sustained(system: System, seconds: float) -> Figures:
    submitted = 0

    async def producer() -> None:
        nonlocal submitted
        while time.time() - began < seconds:
            first, submitted = submitted, submitted + BATCH
            await system.started(submitted - WINDOW)
            await system.submit(Batch(first, [None] * BATCH))

    async with metered(system) as usage:
        began = time.time()
        await together(2, producer)
        took = await system.drained(submitted) - began
    starts = system.starts.read()
    starts.verify(submitted)
    first, last = min(starts.dues), max(starts.dues)
    quarter = (last - first) / 4
    figures = {
        "seconds": took,
        "jobs_per_s": submitted / took,
        "first_lag_ms": starts.due_between(first, first + quarter).lateness()["p50_ms"],
        "last_lag_ms": starts.due_between(last - quarter, last + 1).lateness()["p50_ms"],
    }
    return figures | starts.lateness() | usage | cpu_per_job(usage, submitted)
