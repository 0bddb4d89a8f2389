"""Processes that submit jobs through a system's own library.

Each reads one batch a line, and answers with the time at which it began to submit it.
"""

import asyncio
from asyncio.subprocess import Process

import msgspec

from benchmarks.harness.processes import Processes
from benchmarks.systems.base import Batch

PRODUCERS = 2


class Producers:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        # Last in, first out: a workload that makes one call at a time stays on one warm producer.
        self._idle: asyncio.LifoQueue[Process] = asyncio.LifoQueue()

    async def start(self, *command: object) -> None:
        for producer in [
            await self._processes.start("producers", *command, piped=True) for _ in range(PRODUCERS)
        ]:
            await self._answer(producer)
            self._idle.put_nowait(producer)

    async def submit(self, batch: Batch) -> float:
        producer = await self._idle.get()
        producer.stdin.write(msgspec.json.encode(batch) + b"\n")
        began = await self._answer(producer)
        self._idle.put_nowait(producer)
        return began

    async def _answer(self, producer: Process) -> float:
        if line := await producer.stdout.readline():
            return float(line)
        raise self._processes.failure("producers")
