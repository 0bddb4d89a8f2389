"""Shards move with everything in them, and a move that is cut short anywhere can be finished."""

import asyncio
import itertools
import json
import re
from collections import Counter
from contextlib import contextmanager, suppress

import asyncpg
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duetime._wire.backfills import BackfillRequest
from duetime.errors import Conflict, Invalid, SetupError, Unavailable
from duetime_cli.commands.shards import _rebalance as rebalance
from duetime_core.db.cluster import Store
from duetime_core.db.schema import migrate
from duetime_core.fleet import presence, queues
from duetime_core.jobs import dead_hooks, submit
from duetime_core.owners import api_keys
from duetime_core.schedules import backfills
from duetime_core.shards import rebalancing, transfer
from tests.support.databases import command, founded, name_of, script, spawn, sql
from tests.support.desk import Desk
from tests.support.installation import Installation
from tests.support.waiting import eventually

EVERYWHERE = {
    "installation",
    "migrations",
    "shards",
    "processes",
    "lanes",
    "queues",
    "api_keys",
    "role_owners",
    "limits",
    "declarations",
    "limit_holds",
    "paused_groups",
    "dead_hooks",
}
ODD = "tab\t line\n \\. back\\slash \u00e9\U0001f600"


async def fill(url):
    """Rows of every table, in shards that will move and in shards that will stay."""
    async with Store([url]) as store:
        desk = Desk(store)
        placed = [desk.placed(key=f"k{n}", payload=ODD, timeout=1 / 3) for n in range(100)]
        started = await desk.start(*[job.id for job in await submit.submit(desk.database, placed)][:80])
        await desk.finish(*started[:20], result='{"a": 1.10}')
        await desk.finish(*started[20:40], kind="rejected", error=ODD)
        await desk.finish(*started[40:60], kind="failed", error=ODD, delay=0)
        for n in range(12):
            schedule = await desk.schedule("every 1 day", name=f"s{n}")
            await backfills.create(
                store, schedule, None, BackfillRequest(start="2020-03-01", end="2020-03-05")
            )
        for _ in range(2):
            await desk.pass_turns()
            await submit.submit(desk.database, [desk.placed(sequence=f"q{n}") for n in range(8)])
        await queues.set_paused(store, "held", True)
        await dead_hooks.declare(desk.database, ["held"], ["note"], [dead_hooks.DeadHook("note", "mourn")])
        await api_keys.create(store, "team", "read")
    await script(
        url,
        """INSERT INTO duetime.skips
           SELECT id, '2020-01-01', '2020-01-02', now(), 2, 'paused' FROM duetime.schedules;
           INSERT INTO duetime.wakeups SELECT now(), id, id FROM duetime.schedules;
           INSERT INTO duetime.batches (id, owner, key) SELECT id, 'team', name FROM duetime.schedules;
           INSERT INTO duetime.batch_changes (batch_id, placed_by) SELECT id, id FROM duetime.jobs;
           INSERT INTO duetime.batch_counts
           SELECT id, duetime.shard_of(id), now(), 1, 0, 0, 0, 0, false FROM duetime.jobs;
           INSERT INTO duetime.job_progress SELECT id, '', now(), 0.1, 3, payload, payload, '{1, 2}' FROM duetime.jobs;
           INSERT INTO duetime.auto_keys SELECT uuid_send(id), now(), uuid_send(id) FROM duetime.jobs;
           INSERT INTO duetime.limit_buckets SELECT n, '', n, 0.1, 1, 0, 0 FROM generate_series(0, 63) AS n;
           INSERT INTO duetime.limit_ledgers SELECT n, n, 1, '{}' FROM generate_series(0, 63) AS n;
           INSERT INTO duetime.declarations VALUES ('limit', 'mail', 'v1', 'shop', 'team', now(), now());
           SELECT duetime.make_partitions(current_date - 4, current_date - 3);
           UPDATE duetime.history SET finished_at = now() - interval '3 days' WHERE key < 'k5'""",
    )


async def contents(urls):
    """Every row, once it is known to be in the database that holds its shard."""
    rows = Counter()
    for url in urls:
        selects = [
            f"SELECT '{table}', t::text, {shard} IN (SELECT shard FROM duetime.shards) FROM duetime.{table} t"
            for table, shard in transfer.SHARD_OF.items()
        ]
        leased = "EXISTS (SELECT FROM duetime.leases l WHERE l.token = j.token AND j.id = ANY (job_ids))"
        selects += [f"SELECT 'leases', id::text, {leased} FROM duetime.jobs j WHERE token IS NOT NULL"]
        for table, row, is_at_home in await sql(url, " UNION ALL ".join(selects)):
            assert is_at_home, (table, row)
            rows[table, row] += 1
    return rows


async def shares(urls):
    async with Store(urls) as store:
        by_name = {database.name: len(store.shards_of(database)) for database in store.databases}
    return [by_name[name_of(url)] for url in urls]


@pytest.fixture
async def growing(new_database):
    """A full database, and one that has just been added."""
    urls = [new_database(), new_database(migrated=False)]
    await fill(urls[0])
    await migrate(urls)
    return urls


async def test_no_table_is_overlooked(database_url):
    tables = await sql(
        database_url,
        """SELECT relname FROM pg_class
           WHERE relnamespace = 'duetime'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition""",
    )
    assert {name for (name,) in tables} == {
        *EVERYWHERE,
        *transfer.SHARD_OF,
        "completions",  # It has no committed rows.
        "leases",
        "activity",
        "batch_gates",
    }


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 5), min_size=64, max_size=64), st.sets(st.integers(0, 7), min_size=1))
def test_a_new_map_is_even_and_no_database_both_gives_and_takes(shard_map, staying):
    next_map = rebalancing.balanced(shard_map, list(staying))

    sizes = Counter(next_map)
    assert sizes.keys() == staying
    assert max(sizes.values()) - min(sizes.values()) <= 1
    moves = [(old, new) for old, new in zip(shard_map, next_map, strict=True) if old != new]
    assert not {old for old, _ in moves} & {new for _, new in moves}
    assert rebalancing.balanced(next_map, list(staying)) == next_map


async def test_everything_moves_onto_added_databases_and_off_one_that_leaves(growing, new_database):
    before = await contents(growing)
    assert {table for table, _ in before} == {*transfer.SHARD_OF, "leases"}
    assert await shares(growing) == [64, 0]

    await rebalance(growing, (), dry_run=True)
    assert await shares(growing) == [64, 0]
    await asyncio.gather(rebalance(growing, (), dry_run=False), rebalance(growing[::-1], (), dry_run=False))
    assert await shares(growing) == [32, 32]
    assert await contents(growing) == before

    urls = [*growing, new_database(migrated=False)]
    await migrate(urls)
    await rebalance(urls, (name_of(urls[0]),), dry_run=False)
    assert await shares(urls[1:]) == [32, 32]
    assert await contents(urls) == before
    assert await sql(urls[2], "SELECT name FROM duetime.queues WHERE paused") == [("held",)]
    assert await sql(urls[2], "SELECT owner FROM duetime.api_keys") == [("team",)]
    assert await sql(urls[2], "SELECT * FROM duetime.dead_hooks") == [("held", "note", "mourn", False)]
    assert await sql(urls[2], "SELECT name, version FROM duetime.declarations") == [("mail", "v1")]


@contextmanager
def cut_after(monkeypatch, steps):
    """Cuts the move short once this many of its commits and copies have been made, with no tidying up."""
    count = itertools.count(1)

    def cutting(real):
        async def call(connection, statement, *arguments, **options):
            result = await real(connection, statement, *arguments, **options)
            is_step = re.match(r"COMMIT|history$|/\* (begin_moving|end_moving|give_up_shards)", statement)
            if is_step and next(count) == steps:
                connection.terminate()
                raise KilledError
            return result

        return call

    with monkeypatch.context() as patch:
        for method in ("fetch", "execute", "copy_to_table"):
            patch.setattr(asyncpg.Connection, method, cutting(getattr(asyncpg.Connection, method)))
        yield


class KilledError(Exception):
    pass


@pytest.mark.long
async def test_a_move_that_is_cut_short_at_any_step_is_finished_by_the_next(growing, monkeypatch):
    before = await contents(growing)
    # Two marks, the last copy, the target's commit, the source's delete, its commit, and the first new map.
    for steps in range(1, 8):
        leaving = (name_of(growing[(steps + 1) % 2]),)
        with cut_after(monkeypatch, steps), pytest.raises(KilledError):
            await rebalance(growing, leaving, dry_run=False)
        with pytest.raises(SetupError, match="run it again to finish"):
            await shares(growing)

        await rebalance(growing, leaving, dry_run=False)

        assert await shares(growing) == ([0, 64] if steps % 2 else [64, 0])
        assert await contents(growing) == before


async def test_a_copy_that_differs_deletes_nothing(growing):
    before = await contents(growing)
    await script(
        growing[1],
        """CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.fence = 9; RETURN NEW; END';
           CREATE TRIGGER spoil BEFORE INSERT ON duetime.dead_jobs FOR EACH ROW EXECUTE FUNCTION spoil()""",
    )

    with pytest.raises(SetupError, match=f"The copy of dead_jobs in {name_of(growing[1])} differs"):
        await rebalance(growing, (), dry_run=False)

    assert await contents(growing[:1]) == await contents(growing) == before


@pytest.mark.parametrize("lost", [0, 1])
async def test_a_database_that_is_lost_during_a_copy_is_named(growing, monkeypatch, lost):
    before, stream = await contents(growing), transfer._stream

    async def losing(*arguments):
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        await sql(growing[lost], f"SELECT pg_terminate_backend(pid) {others}")
        await stream(*arguments)

    monkeypatch.setattr(transfer, "_stream", losing)
    with pytest.raises(Unavailable, match=name_of(growing[lost])):
        await rebalance(growing, (), dry_run=False)

    assert await contents(growing) == before


async def test_running_services_and_wrong_names_are_refused_before_anything_changes(new_database):
    urls = await founded(new_database, 2)
    with pytest.raises(Invalid, match=f"'db' is not in DUETIME_DATABASE_URL, which has {name_of(urls[0])}"):
        await rebalance(urls, ("db",), dry_run=False)
    with pytest.raises(Invalid, match="at least one database must stay"):
        await rebalance(urls, tuple(map(name_of, urls)), dry_run=False)

    async with Store(urls) as store:
        await presence.report(store.databases[1], "api", "one", 30)
        moving = asyncio.create_task(rebalance(urls, (name_of(urls[0]),), dry_run=False))
        while not moving.done():
            await presence.report(store.databases[1], "api", "one", 30)
            await asyncio.sleep(0.05)
    with pytest.raises(Conflict, match="Services are running: api one"):
        await moving

    assert await shares(urls) == [32, 32]


async def test_a_stale_map_is_refused_in_a_process_and_in_a_restored_database(growing):
    async with Store(growing) as stale:
        database = stale.for_shard(63)
        await rebalance(growing, (), dry_run=False)
        with pytest.raises(Unavailable, match="does not hold"):
            await submit.submit(database, [Desk(stale).placed(shard=63)])
        with pytest.raises(SetupError, match="has changed since this process started"):
            await database.sync_clock()

    await sql(
        growing[0],
        "UPDATE duetime.installation SET map_version = 1, shard_map = array_fill(database_id, '{64}')",
    )
    with pytest.raises(SetupError, match=f"{name_of(growing[0])} has shard map 1"):
        await shares(growing)


@pytest.mark.long
async def test_the_command_survives_kill_9_in_bounded_memory_and_the_jobs_then_run(growing, tmp_path):
    await script(
        growing[0],
        """INSERT INTO duetime.history (id, run_at, scheduled_for, created_at, finished_at, backoff_initial,
               backoff_max, fence, attempt, max_attempts, status, queue, urgency, type, owner, payload)
           SELECT gen_random_uuid(), now(), now(), now(), now(), 1, 1, 1, 1, 1, 'done', 'q', 'low', 't', 'x',
                  '"' || repeat('x', 200000) || '"' FROM generate_series(1, 2000);
           UPDATE duetime.leases SET expires_at = now()""",
    )
    live = {str(id) for (id,) in await sql(growing[0], "SELECT id FROM duetime.jobs WHERE key IS NOT NULL")}
    count = "SELECT count(*) FROM duetime.all_jobs WHERE schedule_id IS NULL"
    [(total,)] = await sql(growing[0], count)

    killed = await spawn(growing, "shards", "rebalance")
    await eventually(
        lambda: sql(growing[1], "SELECT FROM pg_stat_progress_copy WHERE bytes_processed > 1e7"), 60
    )
    killed.kill()
    await killed.wait()
    assert json.loads((await command(growing, "shards", "--json"))[0])["moving"]
    assert "run it again to finish" in (await command(growing, "api", "--port", "0", status=1))[1]

    again, most = await spawn(growing, "shards", "rebalance"), 0
    while again.returncode is None:
        with suppress(psutil.NoSuchProcess):
            most = max(most, psutil.Process(again.pid).memory_info().rss)
        await asyncio.sleep(0.02)
    out, error = await again.communicate()
    assert re.search(r"history: [\d,]+ rows copied and verified", error.decode()), error
    assert re.search(rf"{name_of(growing[1])} +yes +32 +32-63", out.decode())
    assert most < 130e6  # It moved 200 MB.

    async with Installation(tmp_path, growing) as duetime:
        await duetime.start()
        assert (
            "Services are running"
            in (await command(growing, "shards", "rebalance", "--leaving", name_of(growing[0]), status=1))[1]
        )
        await eventually(lambda: live <= {entry["id"] for entry in duetime.journal()})
        assert sum(found for (found,) in await duetime.sql(count)) == total
        for n in range(0, 100, 7):
            job = await duetime.get(f"/jobs/by-key/note/k{n}")
            assert job["payload"] == ODD
