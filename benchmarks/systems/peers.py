"""Graphile Worker and PgQueuer. Their producers use each one's own library, straight into Postgres."""

import asyncio
from abc import abstractmethod
from asyncio.subprocess import Process

import msgspec

from benchmarks.systems import installing
from benchmarks.systems.base import Batch, System

PRODUCERS = 2


class Peer(System):
    @abstractmethod
    def driver(self) -> tuple[object, ...]:
        """The command that takes a role and a URL."""

    async def start(self) -> None:
        [url] = self.urls
        await self.processes.run(*self.driver(), "install", url)
        for _ in range(self.fleet.executors):
            await self.processes.start("executors", *self.driver(), "work", url)
        for _ in range(PRODUCERS):
            await self.processes.start("producers", *self.driver(), "produce", url, piped=True)
        # Last in, first out: a workload that makes one call at a time stays on one warm producer.
        self._producers: asyncio.LifoQueue[Process] = asyncio.LifoQueue()
        for producer in self.processes.groups["producers"]:
            await self._answer(producer)
            self._producers.put_nowait(producer)

    async def submit(self, batch: Batch) -> float:
        producer = await self._producers.get()
        producer.stdin.write(msgspec.json.encode(batch) + b"\n")
        began = await self._answer(producer)
        self._producers.put_nowait(producer)
        return began

    async def loaded(self, count: int, due: float) -> None:
        # Without fresh statistics, a peer would meet the spike with a plan made for an empty table.
        await self.databases[0].execute(f"analyze {self.live_table}")

    async def _answer(self, producer: Process) -> float:
        if line := await producer.stdout.readline():
            return float(line)
        raise self.processes.failure("producers")


class Graphile(Peer):
    name = "graphile"
    title = "Graphile Worker"
    live_table = "graphile_worker._private_jobs"
    load_rate = 20_000

    @classmethod
    def install(cls) -> dict[str, str]:
        return installing.install_graphile()

    def driver(self) -> tuple[object, ...]:
        return installing.node(), installing.GRAPHILE_DRIVER


class PgQueuer(Peer):
    name = "pgqueuer"
    title = "PgQueuer"
    live_table = "pgqueuer"
    load_batch = 10_000  # Every call wakes the workers, so few calls.
    load_rate = 20_000

    @classmethod
    def install(cls) -> dict[str, str]:
        return installing.install_pgqueuer()

    def driver(self) -> tuple[object, ...]:
        return installing.PGQUEUER_PYTHON, "-m", "benchmarks.drivers.pgqueuer_peer"
