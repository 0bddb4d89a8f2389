"""The one Postgres and the one Kafka that every system's runs share."""

import itertools
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import asyncpg

from benchmarks.harness.kafka import warm_up
from benchmarks.harness.paths import WORK
from duetime_cli.local import DirectoryLock, LocalKafka, LocalPostgres

# With this much log, no checkpoint is forced into the middle of a spike of 200,000. The connections are for
# 100 executors.
POSTGRES_SETTINGS = {"fsync": "on", "shared_buffers": "1GB", "max_wal_size": "8GB", "max_connections": 700}
COSTLIEST_STATEMENTS = """
    select total_exec_time, calls, rows, shared_blks_hit + shared_blks_read, query
    from pg_stat_statements order by total_exec_time desc limit 8
"""


class Servers:
    def __init__(
        self, postgres: LocalPostgres, kafka: LocalKafka, admin: asyncpg.Connection, statements: bool
    ) -> None:
        self.postgres = postgres
        self.kafka = kafka
        self.admin = admin
        self._statements = statements
        self._numbers = itertools.count()

    async def versions(self) -> dict[str, str]:
        postgres = {"Postgres": (await self.admin.fetchval("show server_version")).split()[0]}
        return postgres | ({"Kafka": self.kafka.version} if self.kafka.processes else {})

    @asynccontextmanager
    async def fresh_databases(self, count: int) -> AsyncIterator[list[str]]:
        names = [f"bench_{next(self._numbers)}" for _ in range(count)]
        for name in names:
            await self.admin.execute(f"create database {name}")
        await self.admin.execute("checkpoint")  # So that no run pays for the writes of the one before.
        try:
            yield [self.postgres.url_of(name) for name in names]
        finally:
            for name in names:
                await self.admin.execute(f"drop database {name} with (force)")

    async def forget_statements(self) -> None:
        if self._statements:
            await self.admin.execute("select pg_stat_statements_reset()")

    async def print_statements(self) -> None:
        if self._statements:
            for ms, calls, rows, buffers, query in await self.admin.fetch(COSTLIEST_STATEMENTS):
                text = " ".join(query.split())[:110]
                print(f"    {ms:8,.0f} ms {calls:7,} calls {rows:9,} rows {buffers:11,} buffers  {text}")


@asynccontextmanager
async def start_servers(with_kafka: bool, statements: bool) -> AsyncIterator[Servers]:
    folder = WORK / "servers"
    preload = {"shared_preload_libraries": "pg_stat_statements"} if statements else {}
    postgres = LocalPostgres(folder / "postgres", settings=POSTGRES_SETTINGS | preload)
    kafka = LocalKafka(folder / "kafka", profile="bench")
    async with AsyncExitStack() as stack:
        stack.enter_context(DirectoryLock(WORK))
        shutil.rmtree(folder, ignore_errors=True)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        print("Starting Postgres", flush=True)
        stack.enter_context(postgres)
        admin = await asyncpg.connect(postgres.url)
        stack.callback(admin.terminate)
        if statements:
            await admin.execute("create extension pg_stat_statements")
        if with_kafka:
            print("Starting Kafka and warming it up", flush=True)
            stack.callback(kafka.kill)
            kafka.start()
            await warm_up(kafka)
        yield Servers(postgres, kafka, admin, statements)
