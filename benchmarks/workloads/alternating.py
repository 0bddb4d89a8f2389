"""Two spikes at once, one of them the checkout's, which have the machine in turns of a twentieth of a second.

A shared machine's speed changes by a third from one run to the next, which hides a difference of a few percent.
Turns this short give both sides the same machine.
"""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from statistics import geometric_mean

import psutil

from benchmarks.harness.results import Figures
from benchmarks.systems.base import Batch, System
from benchmarks.systems.duetime import Duetime
from benchmarks.workloads.lead import Lead
from benchmarks.workloads.pacing import in_batches, sleep_until

TURN_SECONDS = 0.05
POSTGRES_IS_WORKING = """
    select exists (
        select from pg_stat_activity
        where datname = $1 and backend_type = 'client backend' and state = 'active'
          and (wait_event_type in ('Client', 'Lock')) is not true
    )
"""


async def alternating_spikes(system: System, count: int) -> Figures:
    """The side that is set up second can be a few percent faster, so each is second once."""
    async with _another(Duetime, system, "checkout-second") as checkout:
        own_first, checkout_second = await _seconds_of([system, checkout], count)
    await system.stop()
    async with (
        _another(Duetime, system, "checkout-first") as checkout,
        _another(type(system), system, "own-second") as own,
    ):
        checkout_first, own_second = await _seconds_of([checkout, own], count)
    return {
        "jobs": count,
        "own.jobs_per_s": count / geometric_mean([own_first, own_second]),
        "checkout.jobs_per_s": count / geometric_mean([checkout_first, checkout_second]),
    }


@asynccontextmanager
async def _another(kind: type[System], beside: System, name: str) -> AsyncIterator[System]:
    (folder := beside.folder / name).mkdir()
    system = kind(beside.servers, beside.fleet, folder)
    async with system.running():
        yield system
    system.starts.clear()


async def _seconds_of(systems: list[System], count: int) -> list[float]:
    total = count * len(systems)
    lead = Lead(f"in turns: {total} jobs", total / systems[0].load_rate, systems[0].settle_seconds(total))

    async def load(numbers: range) -> None:
        for system in systems:
            await system.submit(Batch(numbers.start, [lead.due] * len(numbers)))

    await in_batches(range(count), systems[0].load_batch, load)
    lead.loaded()
    sides = [await _Side.of(system, count) for system in systems]
    await sleep_until(lead.due - TURN_SECONDS)
    with _stopped(sides):
        await sleep_until(lead.due)
        for side in itertools.cycle(sides):
            if all(each.drained.done() for each in sides):
                break
            await side.take_turn()
    seconds = [side.seconds() for side in sides]
    for system in systems:
        system.starts.read().verify(count)
    return seconds


class _Side:
    def __init__(self, system: System, count: int, database: str) -> None:
        self._system, self._database = system, database
        parents = [psutil.Process(each.pid) for group in system.processes.groups.values() for each in group]
        self._processes = [each for parent in parents for each in (parent, *parent.children(recursive=True))]
        self._turns: list[tuple[float, float]] = []
        self.drained = asyncio.create_task(system.drained(count))

    @classmethod
    async def of(cls, system: System, count: int) -> "_Side":
        return cls(system, count, await system.databases[0].fetchval("select current_database()"))

    async def take_turn(self) -> None:
        """It lasts until Postgres has done what this side had sent it."""
        began = time.time()
        self.resume()
        await asyncio.sleep(TURN_SECONDS)
        self.suspend()
        while await self._system.servers.admin.fetchval(POSTGRES_IS_WORKING, self._database):
            await asyncio.sleep(0.001)
        self._turns.append((began, time.time()))

    def seconds(self) -> float:
        """Of its own turns, until its last outcome was stored. It raises whatever ended the wait for that."""
        stored_at = self.drained.result()
        return sum(min(ended, stored_at) - began for began, ended in self._turns if began < stored_at)

    def suspend(self) -> None:
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):  # `drained` reports it.
                process.suspend()

    def resume(self) -> None:
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


@contextmanager
def _stopped(sides: list[_Side]) -> Iterator[None]:
    try:
        for side in sides:
            side.suspend()
        yield
    finally:
        for side in sides:
            side.resume()
            side.drained.cancel()
