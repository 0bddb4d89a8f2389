import asyncio
from datetime import date
from uuid import uuid4

import psycopg
import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import User
from django.db import connection, transaction
from probe.tasks import exists, meet, next_year

from duetime import Client, Invalid, JobFailed, NotFound
from duetime.django import database, reading
from duetime_core.db import notices

client = Client()
DAY = date(2030, 1, 1)


def test_a_result_needs_no_api(monkeypatch):
    monkeypatch.setenv("DUETIME_URL", "http://127.0.0.1:1")

    async def in_a_view():
        return await (await exists.asubmit("nobody")).aresult(60)

    assert next_year.submit(DAY).result(60) == date(2031, 1, 1)
    assert asyncio.run(in_a_view()) is False


def test_a_job_joins_the_transaction_and_its_savepoints_also_from_async_code():
    with transaction.atomic():
        kept = exists.submit("later")
        with transaction.atomic():
            undone = async_to_sync(exists.asubmit)("later")
            transaction.set_rollback(True)
        with pytest.raises(NotFound):
            client.get(kept.id)
        User.objects.create_user("later")

    assert kept.result(60) is True
    with pytest.raises(NotFound):
        undone.result(60)


def test_a_wait_that_could_never_end_is_refused_and_leaves_the_transaction_usable():
    with transaction.atomic():
        with transaction.atomic():
            handle = next_year.submit(DAY)
        with pytest.raises(Invalid, match="non_atomic_requests"):
            handle.result()
        with pytest.raises(NotFound):
            next_year.handle("'").result()
    assert handle.result(60).year == 2031

    later = next_year.using(delay="1h").submit(DAY)
    with transaction.atomic():
        connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        with pytest.raises(Invalid, match="non_atomic_requests"):
            later.result()


def test_a_transaction_may_wait_for_a_job_that_is_not_its_own():
    with transaction.atomic():
        User.objects.create_user("writer")
        job = client.submit(next_year.name, {"day": DAY}, delay=0.3)
        assert next_year.handle(job.id).result(60).year == 2031


def test_a_job_reads_as_it_does_from_the_api():
    waiting = next_year.using(delay="1h", key="k", group="g", sequence="s", expires_after="1h").submit(DAY)
    done, dead = next_year.submit(DAY), next_year.using(max_attempts=1).submit(date(2028, 2, 29))
    done.result(60)
    with pytest.raises(JobFailed, match="ValueError"):
        dead.result(60)
    with pytest.raises(TimeoutError):
        waiting.result(0.05)

    for handle in (waiting, done, dead):
        assert reading.get("default", handle.id) == client.get(handle.id)


def test_a_wait_wakes_the_executors():
    queue = uuid4().hex
    with psycopg.connect(database.url("default"), autocommit=True) as listener:
        listener.execute(f"LISTEN {notices.PULL}")
        handle = next_year.using(queue=queue).submit(DAY)
        with pytest.raises(TimeoutError):
            handle.result(0)
        notice = next(each for each in listener.notifies(timeout=30) if queue in each.payload)

    assert notices._decode(notice.payload) == [((queue, "normal"), client.get(handle.id).run_at)]


def test_jobs_are_not_held_to_the_pool_of_the_site():
    for handle in [meet.submit(6) for _ in range(6)]:
        handle.result(60)
