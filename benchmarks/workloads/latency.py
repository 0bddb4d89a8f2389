"""How promptly a system with time to spare starts a job, and what it costs while there is none."""

import asyncio
import random
import time

from benchmarks.harness.results import Figures
from benchmarks.harness.starts import percentile
from benchmarks.systems.base import Batch, System
from benchmarks.workloads.metering import metered
from benchmarks.workloads.pacing import paced

PUNCTUAL_PER_SECOND = 400
PUNCTUAL_BATCH = 10  # One a call is more than the peers can always sustain.
IDLE_SETTLE_SECONDS = 2


async def punctual(system: System, count: int) -> Figures:
    """Jobs keep coming, each due at its own instant one to three seconds later."""
    rng = random.Random(1)
    calls = max(1, count // PUNCTUAL_BATCH)
    async with metered(system) as usage:
        async for call in paced(PUNCTUAL_PER_SECOND / PUNCTUAL_BATCH, calls):
            dues = [round(time.time() + rng.uniform(1, 3), 3) for _ in range(PUNCTUAL_BATCH)]
            await system.submit(Batch(call * PUNCTUAL_BATCH, dues))
        await system.drained(calls * PUNCTUAL_BATCH)
    starts = system.starts.read()
    starts.verify(calls * PUNCTUAL_BATCH)
    return starts.lateness() | usage


async def immediate(system: System, count: int) -> Figures:
    """One job at a time, for now, timed from before the producer's call until the handler starts."""
    rng = random.Random(1)
    sent = []
    async with metered(system) as usage:
        for number in range(count):
            await asyncio.sleep(rng.uniform(0.01, 0.06))  # Idle again, and at no fixed phase to any poll.
            sent.append(await system.submit(Batch(number, [None])))
            await system.started(number + 1)
        await system.drained(count)
    starts = system.starts.read()
    starts.verify(count)
    waits = [(at - sent[int(number)]) * 1000 for number, at in zip(starts.numbers, starts.times, strict=True)]
    return {"p50_ms": percentile(waits, 50), "max_ms": max(waits)} | usage


async def idle(system: System, seconds: int) -> Figures:
    """Percent of a core for each process, with nothing due."""
    await asyncio.sleep(IDLE_SETTLE_SECONDS)
    async with metered(system) as usage:
        await asyncio.sleep(seconds)
    percents = {
        f"idle_percent.{group}": 100 * usage[f"cpu_s.{group}"] / usage["metered_s"] / len(pids)
        for group, pids in system.groups().items()
    }
    return percents | usage
