"""Runs a drill: the load, and beside it the faults in an order drawn from the seed."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from tests.drill.faults import CATALOGUE
from tests.drill.faults.catalogue import KAFKA, SIDE, WORK
from tests.drill.records import Fault
from tests.drill.stage import Stage

# The share of a track's time that is left calm. Kafka gets most, so that hints carry much of the load.
_CALM = {WORK: 0.1, SIDE: 0.15, KAFKA: 0.25}


@dataclass
class Plan:
    """The drill goes on until it has had this many `jobs` and `faults`, and each of `names` `each` times."""

    seed: int
    names: list[str] = field(default_factory=lambda: list(CATALOGUE))
    jobs: int = 0
    faults: int = 0
    each: int = 1
    rate: int = 100
    brokers: int = 3
    patience: float = 120


async def run(plan, folder, source=()):
    """Leaves its evidence in `folder`."""
    clocks = any(name.startswith("clock") for name in plan.names)
    async with Stage(folder, plan.seed, plan.brokers, clocks, source).running() as stage:
        drill, stop = _Drill(plan, stage), asyncio.Event()
        await stage.producer.create_schedules()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(stage.producer.run(plan.rate, stop))
            easing = tasks.create_task(stage.ease_when_behind())
            if stage.kafka:
                await stage.back_on_hints()
            await asyncio.wait([tasks.create_task(drill.follow(track)) for track in _CALM])
            stop.set()
            easing.cancel()
        await stage.finish(time.time(), plan.patience)


class _Drill:
    def __init__(self, plan, stage):
        self._plan, self._stage = plan, stage
        self._done = Counter()
        self._began = time.time()
        self._failures = 0

    async def follow(self, track):
        """Goes through the track's faults in shuffled rounds."""
        kinds = [CATALOGUE[name] for name in self._plan.names if CATALOGUE[name].track == track]
        order = Random(f"{self._plan.seed} {track}")
        while kinds:
            for kind in order.sample(kinds, len(kinds)):
                if self._failures >= 5 or (self._has_had_enough() and all(map(self._has_had, kinds))):
                    return
                if not (self._has_had_enough() and self._has_had(kind)):
                    await self._suffer(kind, Random(order.random()))

    def _has_had_enough(self):
        return (
            self._stage.producer.acknowledged >= self._plan.jobs and self._done.total() >= self._plan.faults
        )

    def _has_had(self, kind):
        return self._done[kind.name] >= self._plan.each

    async def _suffer(self, kind, random):
        stage, began = self._stage, []
        try:
            await stage.at_work()
            await kind.inject(stage, random, lambda: began.append(time.time()))
            healed = time.time()
            await self._recovery(kind.track)
        except Exception as failure:  # Mostly a wait that ran out. The evidence is still worth having.
            self._failures += 1
            stage.surprise(f"{kind.name} did not run its course. {type(failure).__name__}: {failure}")
            print(f"{kind.name} did not run its course.", flush=True)
            return
        fault = Fault(kind.name, began[0], healed, time.time())
        stage.log.write(fault)
        self._done[kind.name] += 1
        print(
            f"{fault.began - self._began:6.1f} s  fault {self._done.total():<4}{kind.name:<28}"
            f"lasted {healed - fault.began:4.1f} s, recovered in {fault.recovered - healed:4.1f} s"
            f"{stage.producer.acknowledged:>12,} jobs",
            flush=True,
        )
        await asyncio.sleep(_CALM[kind.track] * (fault.recovered - fault.began))

    async def _recovery(self, track):
        stage = self._stage
        if track == KAFKA:
            await stage.back_on_hints()
        elif track == WORK:
            await stage.caught_up()
        else:
            await stage.serving(stage.all("api") + stage.all("dispatcher"))
