"""Two Postgres servers behind one URL: the primary, and a place for its standby."""

import asyncio
import contextlib
import shutil
import signal

import asyncpg
import psutil

from duetime_cli.local import Child, LocalPostgres, free_port
from tests.support.waiting import eventually

UNREACHABLE = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)

# Frequent checkpoints keep crash recovery short.
_SETTINGS = {"checkpoint_timeout": "30s", "wal_keep_size": "256MB"}


class Postgres:
    def __init__(self, folder, taken_ports=()):
        first = free_port(avoid=taken_ports)
        self.ports = [first, free_port(avoid=[*taken_ports, first])]
        self.primary, self._spare = (
            LocalPostgres(folder / f"postgres-{port}", port, _SETTINGS) for port in self.ports
        )
        self._idle, self.is_away = [], False

    def url(self, ports):
        return self.primary.url.replace(
            f"127.0.0.1:{self.primary.port}", ",".join(f"127.0.0.1:{port}" for port in ports)
        )

    async def start(self):
        await asyncio.to_thread(self.primary.start)

    async def stop(self):
        await asyncio.to_thread(self.primary.stop)

    async def crash(self, server=None):
        """Every process at once, with no chance to write or to say goodbye."""
        server = server or self.primary
        processes = self.signal(signal.SIGSTOP, server)
        self.signal(signal.SIGKILL, server)
        await eventually(lambda: all(map(_has_ended, processes)), 60)
        await asyncio.to_thread(server.kill)

    def signal(self, number, server=None):
        postmaster = psutil.Process((server or self.primary).pid)
        postmaster.suspend()  # It forks no more while its children are listed.
        processes = [*postmaster.children(), postmaster]
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return processes

    async def add_standby(self):
        """Returns once no commit is acknowledged before the standby has it."""
        spare = self._spare
        shutil.rmtree(spare.data, ignore_errors=True)
        spare.directory.mkdir(exist_ok=True)
        copy = [self.primary.binaries / "pg_basebackup", "-d", self.primary.url, "-D", spare.data]
        copy += ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        await asyncio.to_thread(Child("pg_basebackup", copy, log=spare.directory / "copy.log").finish)
        await asyncio.to_thread(spare.start)
        caught_up = "SELECT FROM pg_stat_replication WHERE state = 'streaming'"
        await eventually(lambda: self.sql(caught_up), 120, interval=0.1)
        await self.configure("synchronous_standby_names", "*")
        await eventually(lambda: self.sql(f"{caught_up} AND sync_state = 'sync'"), 60, interval=0.1)
        await self.sql("COMMENT ON SCHEMA public IS 'The standby has all that came before this.'")

    async def promote_standby(self):
        self.primary, self._spare = self._spare, self.primary
        for connection in self._idle:
            connection.terminate()
        self._idle = []  # A connection to the old primary that is in use goes back to the old list.
        # A statement that waited would hold a snapshot, and the replay of a vacuum would wait 30 s for that.
        await self.sql("SELECT pg_promote(wait => false) WHERE pg_is_in_recovery()")
        await eventually(lambda: self.sql("SELECT WHERE NOT pg_is_in_recovery()"), 120, interval=0.05)

    async def configure(self, name, value):
        await self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        await self.sql("SELECT pg_reload_conf()")

    async def sql(self, statement, *arguments):
        """Waits out a database that is away."""
        async with asyncio.timeout(180):
            while True:
                connection, idle = None, self._idle
                try:
                    connection = idle.pop() if idle else await self.connect()
                    rows = await connection.fetch(statement, *arguments)
                except BaseException as error:
                    if connection:
                        connection.terminate()
                    if not isinstance(error, UNREACHABLE) or isinstance(error, asyncpg.SyntaxOrAccessError):
                        raise
                    await asyncio.sleep(0.1)
                else:
                    idle.append(connection)
                    return rows

    async def connect(self):
        settings = {"default_transaction_read_only": "off", "lock_timeout": "200ms"}
        return await asyncpg.connect(self.primary.url, server_settings=settings, timeout=10)

    def close(self):
        for connection in self._idle:
            connection.terminate()
        for server in (self.primary, self._spare):
            server.stop()


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
