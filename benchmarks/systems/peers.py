"""The other job queues. Their producers use each one's own library, straight into its store."""

import asyncio
import shutil
import time
from abc import abstractmethod
from contextlib import closing
from dataclasses import replace

from benchmarks.drivers.payload import PAYLOAD
from benchmarks.harness.paths import ROOT, WORK
from benchmarks.harness.processes import free_ports
from benchmarks.systems import installing
from benchmarks.systems.base import Batch, System
from benchmarks.systems.producers import Producers

GRAPHILE_DRIVER = WORK / "graphile-driver" / "graphile_peer.mjs"
DBOS_ENQUEUE = """
    select dbos.enqueue_workflow(
        'bench', 'bench', array[payload::json], workflow_id => id, queue_partition_key => sequence
    ) from unnest($1::text[], $2::text[], $3::text[]) as job (id, payload, sequence)
"""


class Peer(System):
    @abstractmethod
    def driver(self) -> tuple[object, ...]:
        """The command that takes a role and a URL."""

    async def start_store(self) -> str:
        """Return the URL that the driver takes."""
        return self.urls[0]

    async def start(self) -> None:
        url = await self.start_store()
        await self.processes.run(*self.driver(), "install", url)
        for _ in range(self.fleet.executors):
            await self.processes.start("executors", *self.driver(), "work", url)
        self._producers = Producers(self.processes)
        await self._producers.start(*self.driver(), "produce", url)

    async def submit(self, batch: Batch) -> float:
        return await self._producers.submit(batch)

    async def loaded(self, count: int, due: float) -> None:
        # Without fresh statistics, a peer would meet the spike with a plan made for an empty table.
        await self.databases[0].execute(f"analyze {self.live_table.split()[0]}")


class Graphile(Peer):
    name = "graphile"
    title = "Graphile Worker"
    live_table = "graphile_worker._private_jobs"
    load_rate = 20_000

    @classmethod
    def install(cls) -> dict[str, str]:
        # Node looks for a script's imports beside the script.
        shutil.rmtree(GRAPHILE_DRIVER.parent, ignore_errors=True)
        GRAPHILE_DRIVER.parent.mkdir(parents=True)
        GRAPHILE_DRIVER.with_name("node_modules").symlink_to(installing.graphile_modules())
        shutil.copyfile(ROOT / "benchmarks" / "drivers" / GRAPHILE_DRIVER.name, GRAPHILE_DRIVER)
        node = ".".join(map(str, installing.node_version(installing.node())))
        return {"Graphile Worker": installing.GRAPHILE_WORKER, "Node.js": node}

    def driver(self) -> tuple[object, ...]:
        return installing.node(), GRAPHILE_DRIVER


class PgQueuer(Peer):
    name = "pgqueuer"
    title = "PgQueuer"
    live_table = "pgqueuer"
    load_batch = 10_000  # Every call wakes the workers, so few calls.
    load_rate = 20_000

    @classmethod
    def install(cls) -> dict[str, str]:
        installing.pgqueuer()
        return {"PgQueuer": installing.PGQUEUER}

    def driver(self) -> tuple[object, ...]:
        return installing.pgqueuer(), "-m", "benchmarks.drivers.pgqueuer_peer"


class River(Peer):
    name = "river"
    title = "River"
    live_table = "river_job where state in ('available', 'running')"
    load_rate = 25_000

    async def start(self) -> None:
        # One Go process uses every core, and a second only competes with it for rows.
        self.fleet = replace(self.fleet, executors=min(1, self.fleet.executors))
        await super().start()

    @classmethod
    def install(cls) -> dict[str, str]:
        installing.river()
        return {"River": installing.river_version()}

    def driver(self) -> tuple[object, ...]:
        return (installing.river(),)


class Celery(Peer):
    """Its own way to delay a job is to keep it in a worker's memory.

    So a spike waits in a list that no worker reads, which becomes the queue at the due instant.
    """

    name = "celery"
    title = "Celery"
    load_rate = 700
    longest_backlog = 2000
    warm_up_jobs = 300
    _release: asyncio.Task[None] | None = None

    @classmethod
    def install(cls) -> dict[str, str]:
        installing.celery()
        installing.redis()
        return {"Celery": installing.CELERY, "Redis": installing.REDIS}

    def driver(self) -> tuple[object, ...]:
        return installing.celery(), "-m", "benchmarks.drivers.celery_peer"

    async def start_store(self) -> str:
        [port] = free_ports(1)
        await self.processes.start(
            "redis", installing.redis(), "--bind", "127.0.0.1", "--port", port, "--save", ""
        )
        self._port = port
        return f"redis://127.0.0.1:{port}"

    async def loaded(self, count: int, due: float) -> None:
        async def release() -> None:
            _, redis = await asyncio.open_connection("127.0.0.1", self._port)
            with closing(redis):
                await asyncio.sleep(due - time.time() + 0.001)
                redis.write(b"RENAME later celery\r\n")

        self._release = asyncio.create_task(release())

    async def stop(self) -> None:
        if self._release:
            self._release.cancel()
        await super().stop()

    async def drained(self, count: int) -> float:
        """Celery stores no outcome."""
        await self.started(count)
        return time.time()


class Dbos(System):
    """Its Python client takes one job a call, so jobs go in through its SQL function.

    DBOS looks for delayed jobs only once a second. So jobs that are due later are stored for now, in a transaction
    that commits at their due instant.
    """

    name = "dbos"
    title = "DBOS"
    live_table = "dbos.workflow_status where status in ('ENQUEUED', 'PENDING')"
    load_rate = 6000
    longest_backlog = 20_000

    @classmethod
    def install(cls) -> dict[str, str]:
        installing.dbos()
        return {"DBOS": installing.DBOS}

    async def start(self) -> None:
        self._commit: asyncio.Task[None] | None = None
        self._calls = 0
        driver = installing.dbos(), "-m", "benchmarks.drivers.dbos_peer", *self.urls
        for _ in range(self.fleet.executors):
            worker = await self.processes.start("executors", *driver, piped=True)
            if not await worker.stdout.readline():
                raise self.processes.failure("executors")

    async def submit(self, batch: Batch) -> float:
        began, [database], sequences = time.time(), self.databases, self.fleet.sequences
        if batch.dues[0] and not database.is_in_transaction():
            await database.execute("begin")
        self._calls += 1
        numbers = range(batch.first, batch.first + len(batch.dues))
        await database.execute(
            DBOS_ENQUEUE,
            [f"{self._calls:06}-{n:09}" for n in numbers],  # Ids order the jobs of one millisecond.
            [(PAYLOAD % n).decode() for n in numbers],
            [f"account-{n % sequences}" if sequences else None for n in numbers],
        )
        return began

    async def loaded(self, count: int, due: float) -> None:
        async def commit() -> None:
            await asyncio.sleep(due - time.time())
            await self.databases[0].execute("commit")

        await self.databases[0].execute("analyze dbos.workflow_status, dbos.workflow_input")
        self._commit = asyncio.create_task(commit())

    async def stop(self) -> None:
        if self._commit:
            self._commit.cancel()
        await super().stop()
