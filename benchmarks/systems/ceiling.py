"""The ceiling of Duetime's design (see `drivers.ceiling`). It can run one spike and nothing else."""

import asyncio
import time

import msgspec

from benchmarks.drivers.ceiling import SCHEMA, job_id
from benchmarks.drivers.payload import PAYLOAD
from benchmarks.harness.processes import PYTHON
from benchmarks.systems.base import Batch, System

INSERT = """
    insert into jobs (id, run_at, payload)
    select id, to_timestamp(due), payload::json from unnest($1::uuid[], $2::float8[], $3::text[])
        as given(id, due, payload)
"""


class Ceiling(System):
    name = "ceiling"
    title = "Ceiling"
    live_table = "jobs"
    load_batch = 10_000
    load_rate = 20_000

    async def start(self) -> None:
        self._inserting = asyncio.Lock()
        await self.databases[0].execute(SCHEMA)
        for _ in range(self.fleet.executors):
            await self.processes.start(
                "executors", *PYTHON, "benchmarks.drivers.ceiling", *self.urls, piped=True
            )

    async def warm_up(self) -> None:
        for executor in self.processes.groups["executors"]:
            if not await executor.stdout.readline():
                raise self.processes.failure("executors")

    async def submit(self, batch: Batch) -> float:
        began = time.time()
        numbers = range(batch.first, batch.first + len(batch.dues))
        ids, payloads = [job_id(n) for n in numbers], [(PAYLOAD % n).decode() for n in numbers]
        async with self._inserting:
            await self.databases[0].execute(INSERT, ids, batch.dues, payloads)
        return began

    async def loaded(self, count: int, due: float) -> None:
        await self.databases[0].execute("update jobs set dispatched = true")  # A dispatcher's claim.
        executors = self.processes.groups["executors"]
        for index, executor in enumerate(executors):
            share = [count * index // len(executors), count * (index + 1) // len(executors), due]
            executor.stdin.write(msgspec.json.encode(share) + b"\n")
