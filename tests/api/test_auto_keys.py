"""A request with an automatic key makes its jobs once, however often and in whatever way it is repeated."""

import asyncio
import uuid

import pytest

from duetime.errors import DuetimeError, Unavailable
from duetime_api.submitter import Submitter
from duetime_core.db.cluster import Store
from duetime_core.db.notices import Notifier
from duetime_core.jobs import auto_keys
from duetime_core.runtime.loops import Loops
from duetime_dispatcher.retention import Retention
from tests.support.databases import founded, script, sql
from tests.support.desk import Desk

REFUSE = """
    CREATE FUNCTION public.refuse() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'full' USING ERRCODE = 'disk_full'; END $$;
    CREATE TRIGGER refuse BEFORE INSERT ON duetime.jobs FOR EACH ROW EXECUTE FUNCTION public.refuse();
"""


def submitter_of(store, loops):
    submitter = Submitter(store, {database: Notifier(database) for database in store.databases})
    submitter.start(loops)
    return submitter


def digest(number=1, owner="default", body=b"{}"):
    return auto_keys.digest(uuid.UUID(int=number), owner, body)


async def test_a_request_that_one_database_refused_is_completed_by_its_next_try(new_database):
    urls = await founded(new_database, 2)
    async with Store(urls) as store, Loops() as loops:
        submitter, desk = submitter_of(store, loops), Desk(store)
        kinds = [lambda n: {}, lambda n: {"sequence": f"s{n % 50}"}, lambda n: {"key": f"k{n}"}]
        jobs = [desk.placed(payload=n, **kinds[n % 3](n)).job for n in range(1500)]
        await script(urls[0], REFUSE)
        with pytest.raises(Unavailable, match="full"):
            await submitter.many(jobs, digest())
        await script(urls[0], "DROP TRIGGER refuse ON duetime.jobs")

        answers = await submitter.many(jobs, digest())

    rows = [row for url in urls for row in await sql(url, "SELECT payload::int, id FROM duetime.jobs")]
    assert sorted(map(tuple, rows)) == [(n, answer.id) for n, answer in enumerate(answers)]
    assert {answer.outcome for answer in answers} == {"created", "existing"}


async def test_a_missing_batch_refuses_both_halves_of_a_request(desk):
    jobs = [desk.placed().job] * 600 + [desk.placed(batch=str(uuid.UUID(int=1))).job]
    async with Loops() as loops:
        with pytest.raises(DuetimeError, match="batch"):
            await submitter_of(desk.store, loops).many(jobs, digest())

    assert await desk.sql("SELECT FROM duetime.jobs") == []


async def test_if_one_half_of_a_request_failed_its_next_try_stores_the_other(desk, database_url):
    async with Loops() as loops:
        submitter, job, payloads = (
            submitter_of(desk.store, loops),
            desk.placed().job,
            list(map(str, range(501))),
        )
        await script(database_url, REFUSE.replace("ROW EXECUTE", "ROW WHEN (NEW.payload = '500') EXECUTE"))
        with pytest.raises(Unavailable, match="full"):
            await submitter.alike(job, payloads, digest())
        await script(database_url, "DROP TRIGGER refuse ON duetime.jobs")

        answers = await submitter.alike(job, payloads, digest())

    rows = await desk.sql("SELECT payload::int, id FROM duetime.jobs ORDER BY 1")
    assert list(map(tuple, rows)) == [(n, answer.id) for n, answer in enumerate(answers)]
    assert answers[-1].outcome == "created"


async def test_tries_that_arrive_together_make_one_job_and_fail_no_other(desk):
    async with Loops() as loops, Loops() as others:
        one, other, job = submitter_of(desk.store, loops), submitter_of(desk.store, others), desk.placed().job
        requests = [digest(), digest(), digest(2), digest(), digest(owner="other"), digest(body=b"[]")]

        answers = await asyncio.gather(*(api.one(job, each) for api in (one, other) for each in requests))

    assert len(set(zip(requests * 2, (answer.id for answer in answers), strict=True))) == 4
    assert [answer.outcome for answer in answers].count("created") == 4
    assert await desk.sql("SELECT count(*) FROM duetime.jobs") == [(4,)]


async def test_retention_removes_keys_after_an_hour_and_no_sooner(desk):
    await desk.sql(
        """INSERT INTO duetime.auto_keys
           SELECT int4send(n), now() - CASE WHEN n <= 3 THEN interval '59m' ELSE interval '61m' END, ''
           FROM generate_series(1, $1 * 2 + 10) AS n""",
        auto_keys.BATCH,
    )
    retention = Retention(desk.database, 86_400, lambda: True)

    waits = [await retention.step() for _ in range(3)]

    assert await desk.sql("SELECT count(*) FROM duetime.auto_keys") == [(3,)]
    assert max(waits[:2]) < auto_keys.BATCH / 28_000  # Ten times the load that Duetime is sized for.
