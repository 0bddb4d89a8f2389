"""How fast jobs are stored. They are due in an hour, so none of them runs."""

import itertools
import time

from benchmarks.harness.errors import RunFailed
from benchmarks.harness.results import Figures
from benchmarks.systems.base import Batch, System
from benchmarks.workloads.metering import cpu_per_job, metered
from benchmarks.workloads.pacing import together

BATCH = 1000
CONNECTIONS = 64
WARM_UP_SECONDS = 0.3


async def batches(system: System, milliseconds: int) -> Figures:
    """One producer and one call at a time: first without keys, then with them."""
    producer = Producer(system, size=BATCH, callers=1)
    plain = await producer.measure(milliseconds / 1000, keyed=False)
    keyed = await producer.measure(milliseconds / 1000, keyed=True)
    return plain | {f"keyed.{name}": value for name, value in keyed.items()}


async def bulk(system: System, milliseconds: int) -> Figures:
    """One producer and one call at a time, with no keys but those that the system's library adds."""
    return await Producer(system, size=BATCH, callers=1).measure(milliseconds / 1000, keyed=False)


async def singles(system: System, milliseconds: int) -> Figures:
    return await Producer(system, size=1, callers=CONNECTIONS).measure(milliseconds / 1000, keyed=False)


class Producer:
    def __init__(self, system: System, size: int, callers: int) -> None:
        self._system = system
        self._dues = [round(time.time()) + 3600.0] * size
        self._callers = callers
        self._firsts = itertools.count(step=size)
        self._acknowledged = 0

    async def measure(self, seconds: float, keyed: bool) -> Figures:
        await self._submit_for(WARM_UP_SECONDS, keyed)
        before = self._acknowledged
        async with metered(self._system) as usage:
            took = await self._submit_for(seconds, keyed)
        stored = await self._system.total(f"select count(*) from {self._system.live_table}")
        if stored != self._acknowledged:
            raise RunFailed(f"{self._acknowledged:,} jobs were acknowledged, and {stored:,} are stored")
        jobs = self._acknowledged - before
        return {"jobs_per_s": jobs / took} | usage | cpu_per_job(usage, jobs)

    async def _submit_for(self, seconds: float, keyed: bool) -> float:
        began = time.monotonic()

        async def caller() -> None:
            while time.monotonic() - began < seconds:
                await self._system.submit(Batch(next(self._firsts), self._dues, keyed))
                self._acknowledged += len(self._dues)

        await together(self._callers, caller)
        return time.monotonic() - began
