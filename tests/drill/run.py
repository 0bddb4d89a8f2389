"""Runs a drill: the load, and beside it the faults in an order drawn from the seed."""

import asyncio
import math
import time
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from tests.drill import backfilling
from tests.drill.barriers import Barriers
from tests.drill.bursts import Bursts
from tests.drill.delays import AFTERMATH
from tests.drill.faults import CATALOGUE
from tests.drill.faults.catalogue import DISPATCH, KAFKA, SIDE, WORK
from tests.drill.followers import Followers
from tests.drill.held import HeldLoad
from tests.drill.records import Fault, Goal
from tests.drill.rota import Rota
from tests.drill.stage import Stage
from tests.drill.terms import OUTAGES
from tests.drill.turns import Turns

# The calm after a fault, as a share of its length. It is least on the tracks that decide the drill's length.
_CALM = {WORK: 0.1, SIDE: 0.5, DISPATCH: 0.4, KAFKA: 0.15}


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
    minutes: float = math.inf
    """No fault begins later than this, whatever is still lacking."""
    patience: float = 120
    pgbouncer: bool = False
    databases: int = 1
    dense: bool = True
    """Every side load works all the time, and the producer sends more and smaller requests."""


async def run(plan, folder, source=()):
    """Leaves its evidence in `folder`."""
    began = time.monotonic()
    clocks = any(name.startswith("clock") for name in plan.names)
    stage = Stage(folder, plan.seed, plan.brokers, clocks, source, plan.pgbouncer, plan.databases)
    async with stage.running():
        drill, stop = _Drill(plan, stage, began), asyncio.Event()
        stage.log.write(Goal(plan.jobs, plan.faults, plan.each, plan.names, plan.databases))
        await stage.producer.create_schedules()
        held = HeldLoad(stage, Random(f"{plan.seed} held"))
        await held.create_limits()
        rota = Rota(plan.dense, stop)
        async with asyncio.TaskGroup() as tasks:
            producing = stage.producer.run(plan.rate, 0.2 if plan.dense else 0.5, stop)
            tasks.create_task(stage.outlast(producing)).add_done_callback(lambda _: stop.set())
            for load in (
                held.run(rota),
                Bursts(stage, Random(f"{plan.seed} bursts")).run(rota),
                Followers(stage, Random(f"{plan.seed} followers")).run(rota),
                Barriers(stage, Random(f"{plan.seed} barriers")).run(rota),
                backfilling.run(stage, rota),
            ):
                tasks.create_task(stage.outlast(load))
            watches = [
                tasks.create_task(stage.outlast(each))
                for each in (stage.ease_when_behind(), stage.log_load())
            ]
            if stage.kafka:
                await stage.back_on_hints()
            await asyncio.wait([tasks.create_task(drill.follow(track, stop)) for track in _CALM])
            stop.set()
            for watch in watches:
                watch.cancel()
        until = time.time()
        await stage.run_out(until, plan.patience)
        await stage.outlast(held.probe())
        await stage.finish(until)


class _Drill:
    def __init__(self, plan, stage, began):
        self._plan, self._turns, self._stage, self._began = plan, Turns(plan), stage, began
        self._failures = Counter()

    async def follow(self, track, stop):
        turns, producer = self._turns, self._stage.producer
        while (
            not stop.is_set()
            and max(self._failures.values(), default=0) < 5
            and (minutes := (time.monotonic() - self._began) / 60) < self._plan.minutes
            and not turns.are_over(producer.acknowledged)
        ):
            if turn := turns.next(track, producer.acknowledged, minutes):
                kind, seed = turn
                await self._suffer(kind, Random(seed))
                if kind.name in OUTAGES:  # The next one waits until this one's recovery has been timed.
                    turns.untimed.add(kind.name)
                asyncio.get_running_loop().call_later(AFTERMATH, turns.untimed.discard, kind.name)
            else:
                await asyncio.sleep(0.1)

    async def _suffer(self, kind, random):
        stage, began = self._stage, []
        try:
            await stage.at_work()
            await kind.inject(stage, random, lambda: began.append(time.time()))
            healed = time.time()
            await self._recovery(kind.track)
        except Exception as failure:  # Mostly a wait that ran out. The evidence is still worth having.
            self._failures[kind.name] += 1
            stage.surprise(f"{kind.name} did not run its course. {type(failure).__name__}: {failure}")
            print(f"{kind.name} did not run its course.", flush=True)
            return
        fault = Fault(kind.name, began[0], healed, time.time())
        stage.log.write(fault)
        self._turns.done[kind.name] += 1
        print(
            f"{time.monotonic() - self._began:6.1f} s  fault {self._turns.done.total():<4}{kind.name:<28}"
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
