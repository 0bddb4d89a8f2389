"""A database that goes away, or refuses to write."""

import asyncio
import contextlib
import signal
import time

from tests.drill.faults.catalogue import WORK, fault
from tests.drill.records import Outage
from tests.drill.stage import name_of
from tests.drill.terms import LEASE
from tests.support.waiting import eventually

_GROWING = ("jobs", "history")
_REFUSE = """
    CREATE OR REPLACE FUNCTION public.no_space() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END $$
"""
_TRIGGER = "CREATE TRIGGER no_space BEFORE INSERT ON duetime.{} FOR EACH ROW EXECUTE FUNCTION no_space()"
# An API and a dispatcher have each made a job, and executors have started both.
_ALL_AT_WORK = """
    SELECT FROM duetime.jobs WHERE created_at > to_timestamp($1) AND token IS NOT NULL
    HAVING count(DISTINCT schedule_id IS NULL) = 2
"""
_SWEEP_WAITS = """
    SELECT FROM pg_stat_activity
    WHERE $1 = ANY (pg_blocking_pids(pid)) AND query LIKE '/* finish_otherwise */%'
"""


class Target:
    """The database that a fault strikes."""

    def __init__(self, name, stage, random, begin):
        self._name, self._log, self.begin = name, stage.log, begin
        self._number = random.randrange(len(stage.databases))
        self.postgres = stage.databases[self._number]

    @contextlib.contextmanager
    def away(self, *, silent=False):
        """Logs the only time for which the fault excuses a wait."""
        self.begin()
        since = time.time()
        self.postgres.is_away = True
        try:
            yield self.postgres
        finally:
            self.postgres.is_away = False
        self._log.write(Outage(self._name, self._number, since, time.time(), silent))


def outage(name):
    def add(inject):
        fault(name, WORK)(
            lambda stage, random, begin: inject(stage, random, Target(name, stage, random, begin))
        )
        return inject

    return add


@outage("postgres-restarted")
async def restart(stage, random, target):
    with target.away() as postgres:
        await postgres.stop()
        await asyncio.sleep(random.uniform(0, LEASE))
        await postgres.start()


@outage("postgres-crashed")
async def crash(stage, random, target):
    with target.away() as postgres:
        await postgres.crash()
        await postgres.start()


@outage("postgres-crashed-mid-sweep")
async def crash_while_recovering_jobs(stage, random, target):
    """A row lock holds the sweep between deleting a dead executor's leases and putting its jobs back."""
    node, postgres = random.choice(stage.all("executor")), target.postgres
    connection = await postgres.connect()
    lock = "SELECT FROM duetime.jobs WHERE token IS NOT NULL AND executor LIKE $1 FOR UPDATE SKIP LOCKED"
    try:
        await connection.execute("BEGIN")
        async with node.lock:
            await stage.at_work(node, postgres)
            name = name_of(node)
            target.begin()
            await node.end(signal.SIGKILL)
        if await connection.fetch(lock, name):
            await eventually(
                lambda: postgres.sql(_SWEEP_WAITS, connection.get_server_pid()), 60, interval=0.1
            )
        await crash(stage, random, target)
    finally:
        connection.terminate()


@outage("postgres-frozen")
async def freeze(stage, random, target):
    """On waking it answers everyone at once, so all dispatchers reach for the same overdue schedules."""
    with target.away() as postgres:
        postgres.signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(random.uniform(2, LEASE + 1))
        finally:
            postgres.signal(signal.SIGCONT)


@outage("postgres-full")
async def fill(stage, random, target):
    """Triggers raise the error of a full disk wherever a table would grow. Updates in place still work."""
    await target.postgres.sql(_REFUSE)
    with target.away() as postgres:
        for table in _GROWING:
            await postgres.sql(_TRIGGER.format(table))
        await asyncio.sleep(LEASE + random.uniform(0, 1))
        for table in _GROWING:
            await postgres.sql(f"DROP TRIGGER no_space ON duetime.{table}")


@outage("postgres-read-only")
async def refuse_writes(stage, random, target):
    with target.away() as postgres:
        await postgres.configure("default_transaction_read_only", "on")
        await asyncio.sleep(LEASE + random.uniform(0, 1))
        await postgres.configure("default_transaction_read_only", "off")


@outage("postgres-failover")
async def fail_over(stage, random, target):
    await target.postgres.add_standby()
    await stage.at_work()
    with target.away() as postgres:
        await postgres.crash()
        await postgres.promote_standby()


@outage("postgres-failover-silent")
async def fail_over_from_silence(stage, random, target):
    """As when a host loses power: no connection is refused or reset until work has resumed elsewhere."""
    await target.postgres.add_standby()
    await stage.at_work()
    old = target.postgres.primary
    try:
        with target.away(silent=True) as postgres:
            postgres.signal(signal.SIGSTOP)
            await postgres.promote_standby()
        since = time.time()
        await eventually(lambda: postgres.sql(_ALL_AT_WORK, since), 120, interval=0.2)
    finally:
        await target.postgres.crash(old)
