"""`job.complete` under `testing.run` and `drain()`."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy.ext.asyncio import AsyncSession

from duetime import App, Conflict, Invalid, TooLarge, current_job, testing

app = App()


@app.task
def credit(amount: str) -> str:
    with closing(sqlite3.connect(":memory:")) as connection:
        current_job().complete(connection, amount)
    if amount == "fail":
        raise RuntimeError("before the commit")
    return "returned"


@app.task
async def acredit(awaits: bool) -> None:
    session = AsyncSession()
    await current_job().acomplete(session, 7) if awaits else current_job().complete(session, 7)


def test_the_completed_result_is_the_jobs_and_the_call_is_checked():
    assert testing.run(app, credit.name, {"amount": "5"}) == "5"
    assert testing.run(app, acredit.name, {"awaits": True}) == 7
    with pytest.raises(Invalid, match=r"await job\.acomplete"):
        testing.run(app, acredit.name, {"awaits": False})
    with pytest.raises(TooLarge):
        testing.run(app, credit.name, {"amount": "5" * 70_000})


def test_an_attempt_can_be_made_stale():
    with pytest.raises(Conflict) as refused:
        testing.run(app, credit.name, {"amount": "5"}, stale=True)
    with pytest.raises(Conflict):
        testing.make_job("note", None, stale=True).checkpoint(1)

    assert refused.value.code == "stale_attempt"


def test_a_handler_that_raises_is_taken_to_have_rolled_back(duetime_jobs):
    credit.submit("5")
    credit.submit("fail")

    ran = duetime_jobs.drain(raises=False)

    assert [(job.status, job.result) for job in ran] == [("done", "5"), ("waiting", None)]


IN_DJANGO = """
import django
from django.conf import settings

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
django.setup()
from django.db import connection, transaction
from duetime import App, current_job, testing

app = App()

@app.task(max_attempts=1)
def credit(commits: bool, raises: bool) -> str:
    with transaction.atomic():
        current_job().complete(connection, "completed")
        transaction.set_rollback(not commits)
    if raises:
        raise RuntimeError
    return "returned"

with testing.capture() as captured, transaction.atomic():
    for commits in (True, False):
        for raises in (True, False):
            credit.submit(commits, raises)
    print(*(job.result or job.status for job in captured.drain(raises=False)))
"""


def test_djangos_commits_and_rollbacks_are_seen():
    printed = subprocess.check_output([sys.executable, "-c", IN_DJANGO], text=True)

    assert printed.split() == ["completed", "completed", "dead", "dead"]
