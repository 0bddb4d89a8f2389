"""The installation that a drill runs on: its servers, its services, and the producer."""

import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

import httpx
import psutil

from tests.drill import records
from tests.drill.nodes import ROOT, Node
from tests.drill.postgres import Postgres
from tests.drill.priority import PatientKafka
from tests.drill.producer import Producer
from tests.drill.proxy import Proxy
from tests.drill.records import Busy, Counted, Locked, Log, Stored
from tests.drill.terms import LEASE, LOCKED_FOR
from tests.support.pooler import PgBouncer
from tests.support.waiting import eventually

TOPIC = "duetime.default.normal"

_QUEUES = ["--queue", "default", "--queue", "held"]
_SERVICES = {
    "api": (2, []),
    "dispatcher": (3, []),
    "executor": (3, ["tests.drill.handlers:app", *_QUEUES, "--concurrency", "500", "--drain", "1s"]),
}
# By default it leaves a server alone for 15 s after a failed login.
_POOLER = {"server_login_retry": 1, "max_client_conn": 500}
_BEHIND = """
    SELECT FROM duetime.jobs
    WHERE CASE WHEN token IS NULL THEN greatest(run_at, created_at, due_from) < now() - interval '2s'
               ELSE NOT executor LIKE ANY ($1) END
    LIMIT 1
"""
_FAR_BEHIND = """
    SELECT FROM duetime.jobs
    WHERE token IS NULL AND greatest(run_at, created_at, due_from) < now() - interval '5s'
    OFFSET 1000 LIMIT 1
"""
_AT_WORK = """
    SELECT FROM duetime.jobs WHERE token IS NOT NULL AND executor LIKE $1
    AND started_at BETWEEN now() - interval '1s' AND now() - interval '0.1s'
    AND (payload::json ->> 'seconds')::float > $2 LIMIT 1
"""
_SCHEDULES_LOCKED = """
    SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE relation = 'duetime.schedule_progress'::regclass AND mode <> 'AccessShareLock'
      AND wait_event_type = 'Client' AND state_change < now() - interval '1s'
"""
_STORED = """
    SELECT id::text, status, result,
           (attempts[cardinality(attempts)] ->> 'outcome' = 'crashed'
            AND attempts[cardinality(attempts) - 1] ->> 'outcome' = 'crashed') IS TRUE
    FROM duetime.all_jobs
"""
_UNFINISHED = """
    SELECT FROM duetime.jobs WHERE schedule_id IS NULL OR scheduled_for <= to_timestamp($1)
    UNION ALL SELECT FROM duetime.schedule_progress WHERE next_slot <= to_timestamp($1) AND paused_at IS NULL
    LIMIT 1
"""


class Stage:
    """Each service's first node reaches Postgres through a proxy.

    With `clocks`, its second node has one that can be set.
    `source` lists folders whose packages run in place of the installed ones.
    With `pgbouncer`, each Postgres server has one before it.
    """

    def __init__(self, folder, seed, brokers, clocks, source=(), pgbouncer=False, databases=1):
        self.folder, self.nodes, self.databases = folder, [], []
        self.restarting = {service: asyncio.Lock() for service in _SERVICES}
        """Restarts take turns, so that with the faults of its own track a service still has one healthy node."""
        self._database_count, self._shards = databases, ""
        self._seed, self._brokers, self._clocks, self._source = seed, brokers, clocks, source
        self._pgbouncer, self._wall_offset = pgbouncer, records.wall_offset()

    @contextlib.asynccontextmanager
    async def running(self):
        for name in ("output", "misbehaved", "met"):
            (self.folder / name).mkdir(parents=True)
        async with contextlib.AsyncExitStack() as stack:
            self.log = stack.enter_context(contextlib.closing(Log(self.folder / "drill.jsonl")))
            self._http = await stack.enter_async_context(httpx.AsyncClient(verify=False, trust_env=False))
            data = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="duetime-drill-")))
            data.chmod(0o755)
            for _ in range(self._database_count):
                taken = [port for each in self.databases for port in each.ports]
                self.databases.append(stack.enter_context(contextlib.closing(Postgres(data, taken))))
            self.kafka = PatientKafka(data / "kafka", nodes=self._brokers) if self._brokers else None
            if self.kafka:
                stack.callback(self.kafka.kill)
            await asyncio.gather(
                self._start_postgres(), *([asyncio.to_thread(self.kafka.start)] if self.kafka else [])
            )
            self._ports = {port: port for each in self.databases for port in each.ports}
            if self._pgbouncer:
                self._ports = {
                    port: stack.enter_context(PgBouncer(data, each.url([port]), **_POOLER)).port
                    for each in self.databases
                    for port in each.ports
                }
            for service, (count, arguments) in _SERVICES.items():
                self.nodes += [
                    await self._node(stack, index, [service, *arguments]) for index in range(count)
                ]
            log = stack.enter_context(contextlib.closing(Log(self.folder / "producer.jsonl")))
            self.producer = Producer(self.all("api"), self._api_key, log, Random(f"{self._seed} load"))
            stack.push_async_callback(self.producer.close)
            self._supervisors = [asyncio.create_task(node.supervise()) for node in self.nodes]
            stack.push_async_callback(self._end_services)
            await self.serving(self.nodes)
            yield self

    def all(self, service):
        return [node for node in self.nodes if node.service == service]

    async def serving(self, nodes):
        for node in nodes:
            await node.serving()

    async def sql(self, statement, *arguments):
        """The rows of all databases."""
        return [row for each in self.databases for row in await each.sql(statement, *arguments)]

    async def at_work(self, executor=None, database=None):
        """Waits until a long job has just started: anywhere, or on this executor and to outlast its lease."""

        def found():
            return (database or self).sql(
                _AT_WORK, *((name_of(executor), LEASE + 2) if executor else ("%", 2))
            )

        await eventually(found, 120, interval=0.2)

    async def caught_up(self):
        """Waits until every executor serves, and no job is held by one that has gone or is 2 s late."""

        async def is_level():
            executors = self.all("executor")
            names = [name_of(node) for node in executors]
            return all(node.url for node in executors) and not await self.sql(_BEHIND, names)

        await eventually(is_level, 120, interval=0.2)

    async def ease_when_behind(self):
        """A machine too slow for the rate gets a longer drill, and not a backlog that never ends."""
        while True:
            self.producer.eased = bool(await self.sql(_FAR_BEHIND))
            await asyncio.sleep(1)

    async def log_load(self):
        """It excuses nothing. It tells whoever reads of a late job whether the machine had time to spare."""
        psutil.cpu_percent()
        while True:
            await asyncio.sleep(1)
            self.log.write(Busy(time.time(), psutil.cpu_percent() / 100))

    async def while_dispatcher_halts(self, halt, *, ends_locks=True):
        """Awaits `halt`, and logs the databases in which it left schedules locked."""

        async def is_found_locked(database):
            await asyncio.sleep(1.5)
            try:
                async with asyncio.timeout(1.5):
                    return bool(await database.sql(_SCHEDULES_LOCKED))
            except TimeoutError:  # A frozen database keeps its locks.
                return database.is_away

        async def is_locked(database):
            """At the first look, the statement that took the lock may only just have ended."""
            return await is_found_locked(database) or await is_found_locked(database)

        since = time.time()
        looks = asyncio.gather(*map(is_locked, self.databases))
        await halt
        until = time.time() if ends_locks else since + LOCKED_FOR
        locked = await looks
        self.log.write(*(Locked(number, since, until) for number, each in enumerate(locked) if each))

    async def back_on_hints(self):
        """Waits for a second in which most jobs start by a hint."""

        async def is_hinted():
            before = await self._starts()
            await asyncio.sleep(1)
            starts = Counter()
            for (url, via), count in (await self._starts()).items():
                starts[via] += count - before.get((url, via), count)
            return starts["hint"] > starts["pull"]

        await eventually(is_hinted, 120)

    async def unfinished(self, ids):
        return len(await self.sql("SELECT FROM duetime.jobs WHERE id = ANY ($1::uuid[])", ids))

    async def finished(self, ids, patience=120):
        async def have_ended():
            return not await self.unfinished(ids)

        await eventually(have_ended, patience, interval=0.2)

    async def run_out(self, until, patience):
        async def is_finished():
            return not await self.sql(_UNFINISHED, until)

        with contextlib.suppress(AssertionError):  # The checker counts what is left as lost.
            await eventually(is_finished, patience, interval=0.25)

    async def finish(self, until):
        """Ends the services, and logs what Duetime says became of the work."""
        await self.outlast(self.producer.read_runs(until))
        await self._end_services()
        with contextlib.closing(Log(self.folder / "stored.jsonl")) as log:
            for number, database in enumerate(self.databases):
                connection = await database.connect()
                async with connection.transaction():
                    cursor = await connection.cursor(_STORED)
                    while rows := await cursor.fetch(50_000):
                        log.write(
                            *(
                                Stored(id, status, _fence(result), twice, number)
                                for id, status, result, twice in rows
                            )
                        )
                log.write(*(Counted(*row) for row in await connection.fetch("TABLE public.counter")))
                await connection.close()
        if abs(records.wall_offset() - self._wall_offset) > 0.001:
            self.surprise(
                "This machine's own clock was set during the drill, so its times cannot be trusted."
            )

    async def outlast(self, work):
        """Awaits it. Its failure fails the drill, but must not cost the evidence of an hour."""
        try:
            await work
        except Exception as failure:
            self.surprise(f"{work.__qualname__} did not run its course. {failure!r}")

    def surprise(self, what):
        self.log.write(records.Surprise(time.time(), what))

    async def _start_postgres(self):
        await asyncio.gather(*(each.start() for each in self.databases))
        await self._duetime("migrate")
        self._api_key = await self._duetime("keys", "create", "--owner", "drill", "--role", "write")
        await self.sql("CREATE TABLE public.counter (job_id text, fence integer)")
        homes = {
            shard: number
            for number, each in enumerate(self.databases)
            for (shard,) in await each.sql("SELECT shard FROM duetime.shards")
        }
        self._shards = "".join(str(homes[shard]) for shard in sorted(homes))

    async def _duetime(self, *arguments):
        command = [sys.executable, "-m", "duetime_cli", *arguments]
        output = await asyncio.to_thread(
            subprocess.check_output, command, env=self._environment({}), text=True
        )
        return output.strip()

    async def _node(self, stack, index, arguments):
        proxy = stack.enter_context(contextlib.closing(Proxy())) if index == 0 else None
        ports = {port: await proxy.forward(to) if proxy else to for port, to in self._ports.items()}
        environment = self._environment(ports)
        if self.kafka:
            environment["DUETIME_KAFKA_BOOTSTRAP_SERVERS"] = self.kafka.bootstrap_servers
        node = Node(f"{arguments[0]}-{index}", arguments, environment, self.folder / "output", self.log)
        node.proxy = proxy
        if index == 1 and self._clocks:
            node.fake_clock()
        return node

    def _environment(self, ports):
        """`ports` says which leads to each of the servers'."""
        urls = (each.url([ports.get(port, port) for port in each.ports]) for each in self.databases)
        return {name: value for name, value in os.environ.items() if not name.startswith("DUETIME_")} | {
            "PYTHONPATH": os.pathsep.join(map(str, [*self._source, ROOT])),
            "DRILL_FOLDER": str(self.folder),
            "DRILL_SHARDS": self._shards,
            "DRILL_WALL_OFFSET": repr(self._wall_offset),
            "DUETIME_DATABASE_URL": " ".join(urls),
            "DUETIME_KAFKA_PARTITIONS": "6",
            "DUETIME_LEASE": str(LEASE),
        }

    async def _end_services(self):
        for task in self._supervisors:
            task.cancel()
        for outcome in await asyncio.gather(*self._supervisors, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def _starts(self):
        counts = {}
        for url in filter(None, [node.url for node in self.all("executor")]):
            with contextlib.suppress(httpx.TransportError):
                for line in (await self._http.get(f"{url}/metrics", timeout=3)).text.splitlines():
                    if line.startswith("duetime_jobs_started_total{"):
                        counts[url, line.split('"')[1]] = float(line.split()[-1])
        return counts


def name_of(executor):
    """As a LIKE pattern."""
    return f"%-{executor.worker_pid}-____"


def _fence(result):
    return int(result) if result and result.isdigit() else None
