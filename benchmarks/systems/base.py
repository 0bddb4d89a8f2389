"""What a workload may ask of a scheduler."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import asyncpg
import msgspec

from benchmarks.drivers.recorder import FLUSH_SECONDS
from benchmarks.harness.errors import RunFailed
from benchmarks.harness.processes import Processes
from benchmarks.harness.servers import Servers
from benchmarks.harness.starts import StartLog
from benchmarks.harness.usage import Groups

POLL_SECONDS = 0.005
PATIENCE_SECONDS = 60
WARM_UP_JOBS = 2000


@dataclass(frozen=True)
class Fleet:
    """The processes of a run. A peer keeps its own tuning in place of `concurrency` and `options`."""

    executors: int = 2
    # None leaves it at the executor's default.
    concurrency: int | None = 1000
    dispatchers: int = 1
    databases: int = 1
    job_seconds: float = 0
    # Which handler runs the jobs, as `drivers.duetime_app` names them.
    handler: str = "plain"
    # The processes of each executor that run handlers.
    processes: int = 1
    # Further options of `duetime executor`.
    options: tuple[str, ...] = ()
    warm_up_jobs: int | None = None
    # A limit over the whole fleet: on the jobs that run at once, and on the starts in a second.
    at_once: int | None = None
    per_second: int | None = None
    # The jobs are dealt out to this many sequences, by their number.
    sequences: int = 0
    # Duetime's jobs go through its Python client, in processes of their own, and not as bare HTTP.
    sdk: bool = False


class Batch(msgspec.Struct):
    """Jobs numbered from `first`, one for each due time. None stands for now."""

    first: int
    dues: Sequence[float | None]
    keyed: bool = False
    # For a peer's producer: one more job, with the next number, follows when all of these have ended.
    then: bool = False


class System(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    # The unfinished jobs: a table, with a condition if it holds others too.
    live_table: str
    needs_kafka: ClassVar[bool] = False
    # For loading, which is not timed: the jobs in a call, and a first guess at jobs a second.
    load_batch: ClassVar[int] = 1000
    load_rate: ClassVar[float]
    # A slow system's backlog is cut to this, which keeps it busy for several seconds.
    longest_backlog: ClassVar[float] = math.inf
    warm_up_jobs: ClassVar[int] = WARM_UP_JOBS

    def __init__(self, servers: Servers, fleet: Fleet, folder: Path) -> None:
        self.servers = servers
        self.fleet = fleet
        self.folder = folder
        self.starts = StartLog(folder / "starts")
        self.processes = Processes(folder)
        self.processes.env["BENCH_STARTS"] = str(self.starts.folder)
        self.processes.env["BENCH_FLEET"] = msgspec.json.encode(fleet).decode()
        self.urls: list[str] = []
        self.databases: list[asyncpg.Connection] = []

    @classmethod
    def install(cls) -> dict[str, str]:
        """Fetch what the system needs, and return the versions to publish."""
        return {}

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def submit(self, batch: Batch) -> float:
        """Store the jobs in one call, and return the time at which the producer began it."""

    async def fan_in(self, count: int) -> float:
        """Submit jobs for now, and job number `count` to follow them all. Return when the producer began."""
        return await self.submit(Batch(0, [None] * count, then=True))

    async def loaded(self, count: int, due: float) -> None:  # noqa: B027
        """Do what the system's tuning asks for between the loading of a spike and its due instant."""

    def settle_seconds(self, count: int) -> float:
        """How long before it is due a spike must be loaded. It is the same for every system.

        Duetime's dispatcher normally has a minute in which to claim a spike. This is what it needs of that.
        """
        return 1 + min(count / 50_000, 20)

    async def starts_by_way(self) -> dict[str, float]:
        return {}

    async def stop(self) -> None:
        await self.processes.kill()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run on fresh databases, warmed up."""
        async with self.servers.fresh_databases(self.fleet.databases) as self.urls:
            try:
                self.databases = [await asyncpg.connect(url) for url in self.urls]
                await self.start()
                await self.warm_up()
                yield
            finally:
                await self.stop()
                for database in self.databases:
                    database.terminate()

    async def warm_up(self) -> None:
        """Run a few jobs, so that no timed one pays for a connection, an import or Node's compiler."""
        if not self.fleet.executors:
            return
        count = self.fleet.executors * self.fleet.concurrency if self.fleet.job_seconds else self.warm_up_jobs
        count = self.fleet.warm_up_jobs or count
        for first in range(0, count, 100):
            await self.submit(Batch(first, [None] * min(100, count - first)))
        await self.drained(count)
        self.starts.clear()

    async def drained(self, count: int) -> float:
        """Wait for `count` starts and an empty live table. Return when the last outcome was stored."""
        await self.started(count)
        stored_at = 0.0

        async def empty() -> bool:
            nonlocal stored_at
            # A query sees the table as it was when it began, however long it takes over the dead rows.
            stored_at = time.time()
            query = f"select exists (select from {self.live_table})"
            return not any([await database.fetchval(query) for database in self.databases])

        # Asked only now, so that the asking does not slow the run.
        await self.until(empty, "the last outcome to be stored")
        await asyncio.sleep(3 * FLUSH_SECONDS)  # A repeated start may not be written yet.
        return stored_at

    async def started(self, count: int) -> None:
        """Wait for `count` starts, for as long as they keep coming."""
        seen, deadline = -1, 0.0
        while (now := self.starts.count()) < count:
            self.processes.check()
            if now > seen:
                seen, deadline = now, time.monotonic() + PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise RunFailed(f"stalled for {PATIENCE_SECONDS} s at {now:,} starts of {count:,}")
            await asyncio.sleep(POLL_SECONDS)

    async def until(
        self, condition: Callable[[], Awaitable[bool]], what: str, every: float = POLL_SECONDS
    ) -> None:
        patience = max(PATIENCE_SECONDS, 2 * self.fleet.executors)
        deadline = time.monotonic() + patience
        while not await condition():
            self.processes.check()
            if time.monotonic() > deadline:
                raise RunFailed(f"waited {patience} s for {what}")
            await asyncio.sleep(every)

    async def total(self, query: str) -> int:
        """A query's one number, summed over the databases."""
        return sum([int(await database.fetchval(query) or 0) for database in self.databases])

    def groups(self) -> Groups:
        servers = {"postgres": [self.servers.postgres.pid]}
        if self.needs_kafka:
            servers["kafka"] = self.servers.kafka.pids
        self.processes.check()
        return servers | {name: [p.pid for p in group] for name, group in self.processes.groups.items()}
