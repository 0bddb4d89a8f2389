"""Every hot statement reads an amount in proportion to its batch, whatever else is in the tables."""

import json
from collections import defaultdict
from contextlib import nullcontext
from datetime import timedelta

import asyncpg
import pytest

from duetime._wire.lanes import Lane
from duetime._wire.requests import ScheduleRequest
from duetime._wire.schedules import new_schedule
from duetime_core.db.bookmark import START, Bookmark
from duetime_core.db.database import Session, as_json
from duetime_core.db.statements import query
from duetime_core.fleet import chores
from duetime_core.jobs import claims, looks, starts, submit
from duetime_core.schedules import edits as schedule_edits
from duetime_core.schedules import reads as schedule_reads
from tests.support.desk import ALL_SHARDS, LANE, OWNER, request

BATCH = 10
PAGES_PER_JOB = 60

CROWD = """
    WITH live AS (
        INSERT INTO duetime.jobs (id, run_at, scheduled_for, expires_at, schedule_id, claimed, backoff_initial,
                                  backoff_max, max_attempts, queue, urgency, type, owner, payload)
        SELECT gen_random_uuid(), at, at, now() + '9h', gen_random_uuid(), at < now(), 1, 1, 1, 'default',
               CASE WHEN at < now() THEN 'low' ELSE 'normal' END, 'crowd', 'x', 'null'
        FROM generate_series(1, 60000) AS n, CAST(now() + (n % 2 * 4 - 2) * interval '1h' AS timestamptz) AS at
    ), keys AS (
        INSERT INTO duetime.keys SELECT sha256(n::text::bytea), gen_random_uuid(), '' FROM generate_series(1, 60000) n
    ), leases AS (
        INSERT INTO duetime.leases SELECT n, now(), now() + '1h', '{}' FROM generate_series(1, 60000) AS n
    ), progress AS (
        INSERT INTO duetime.schedule_progress (id, watched_from, wake_at, silent_at, triggered)
        SELECT gen_random_uuid(), now(), now() + '2h', now() + '9h', false FROM generate_series(1, 60000)
    )
    INSERT INTO duetime.history (
        id, run_at, scheduled_for, created_at, finished_at, schedule_id, backoff_initial, backoff_max,
        fence, attempt, max_attempts, status, queue, urgency, type, owner, payload
    )
    SELECT gen_random_uuid(), now(), now(), now(), now(), gen_random_uuid(), 1, 1, 1, 1, 1, 'done', 'q', 'low', 't',
           'x', 'null'
    FROM generate_series(1, 60000)
"""
PAGES_READ = """
    SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::bigint FROM pg_class WHERE relnamespace = 'duetime'::regnamespace
"""


@pytest.fixture
def pages(desk, monkeypatch):
    """The pages that each run of each statement read, on the connection and the plan that it really used."""
    read, fetch = defaultdict(list), Session.fetch

    async def counting(session, name, /, **parameters):
        async with (
            session.connection.transaction() if not session.connection.is_in_transaction() else nullcontext()
        ):
            before = await session.connection.fetchval(PAGES_READ)
            rows = await fetch(session, name, **parameters)
            read[name].append(await session.connection.fetchval(PAGES_READ) - before)
        return rows

    monkeypatch.setattr(Session, "fetch", counting)
    return read


async def one_batch_of_everything(desk, round):
    database, now = desk.database, desk.store.now()
    placed = [desk.placed(key=f"{round}-{n}") for n in range(BATCH)]
    ids = [answer.id for answer in await submit.submit(database, placed)]
    await submit.submit(database, placed)
    await claims.claim(database, ALL_SHARDS, START, now + timedelta(minutes=1))
    await desk.finish(*await desk.start(*ids), kind="failed")
    [first, *_] = await desk.pull(BATCH)
    await starts.heartbeat(database, "a", 0, [first.token])
    await starts.next_due(database, LANE, now)
    await looks.first_waiting(database, dict.fromkeys([LANE, Lane("default", "low")], 0), ["note", "crowd"])
    await chores.read(database, Bookmark(), claims.mask(ALL_SHARDS), timedelta(minutes=1))
    await starts.next_short_lived(database, Lane("default", "low"), START.at)
    await database.fetch("notify", notice=as_json([(Lane("default", "low"), now)]), is_urgent=True)
    assert (await desk.sweep()).stored["crashed"] == BATCH
    assert (await desk.finish(*await desk.start(*ids))).stored["done"] == BATCH
    await desk.job(ids[0])
    body = request(ScheduleRequest, spec="every 1h", start_at=now, job={"type": "note"})
    created = await schedule_edits.create(desk.store, [new_schedule(body, OWNER, now)] * BATCH, update=False)
    await desk.finish(*await desk.pull(BATCH))
    wake = "UPDATE duetime.schedule_progress SET wake_at = now() WHERE id = ANY ($1)"
    await desk.sql(wake, [result.id for result in created])
    assert await desk.tick() == BATCH
    await schedule_reads.count_silent(database)


@pytest.mark.parametrize("statistics", ["none", "of empty tables", "fresh"])
async def test_a_crowd_of_other_rows_adds_nothing_to_a_batch(desk, pages, statistics):
    if statistics == "of empty tables":
        await one_batch_of_everything(desk, "first")
        async with desk.database.direct() as connection:
            await connection.execute("VACUUM ANALYZE")
    await one_batch_of_everything(desk, "small")  # Plans are made and kept now.
    async with desk.database.direct() as connection:  # On a busy machine it outlasts the store's time limit.
        await connection.execute(CROWD)
    if statistics == "fresh":
        await desk.sql("ANALYZE")
    pages.clear()

    await one_batch_of_everything(desk, "crowded")

    assert {
        "insert_jobs",
        "claim",
        "start_hinted",
        "start_overdue",
        "finish_done",
        "save_ticks",
    } <= pages.keys()
    assert {name: runs for name, runs in pages.items() if max(runs) > PAGES_PER_JOB * BATCH} == {}
    assert {name: len(runs) for name, runs in pages.items() if len(runs) > 3} == {}


async def test_behind_an_old_snapshot_a_scan_does_not_cross_what_it_has_finished(desk, pages, database_url):
    reader = await asyncpg.connect(database_url)
    await reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM duetime.jobs")
    await submit.submit(desk.database, [desk.placed(run_at="2020-01-01T00:00:00Z")] * 10_000)
    bookmark = Bookmark()

    while rows := await starts.start_overdue(
        desk.database, starts.Start(LANE, "a", 30), bookmark, desk.store.now(), 100
    ):
        await desk.sql("DELETE FROM duetime.jobs WHERE id = ANY ($1)", [row["id"] for row in rows])
    await reader.close()

    runs = pages["start_overdue"]
    assert len(runs) == 101
    assert sorted(runs)[60] < 1.1 * runs[0]  # Now and then a scan returns to the start, on purpose.


async def test_a_start_writes_to_no_index_of_the_live_table(desk):
    ids = [
        answer.id for answer in await submit.submit(desk.database, [desk.placed(payload="x" * 100)] * 1000)
    ]
    await claims.claim(desk.database, ALL_SHARDS, START, desk.store.now() + timedelta(minutes=1))
    text, names = query("start_hinted")
    values = starts.Start(LANE, "executor-with-a-long-name-12345", 30).parameters() | {"ids": ids}
    counts = "SELECT pg_stat_get_xact_tuples_hot_updated('duetime.jobs'::regclass)"

    async def start(session):
        before = await session.connection.fetchval(counts)
        plan = await session.connection.fetchval(
            f"EXPLAIN (ANALYZE, FORMAT JSON) {text}", *map(values.get, names)
        )
        return json.loads(plan)[0]["Plan"]["Actual Rows"], await session.connection.fetchval(counts) - before

    started, heap_only = await desk.database.transact(start)

    assert started == 1000
    assert heap_only >= 950
