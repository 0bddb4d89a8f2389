"""When it cannot be learnt whether `job.complete` has committed, the attempt fails. The worker goes on."""

import threading

import pytest

from duetime.errors import Unavailable
from duetime.testing import make_job
from duetime_cli.local import free_port
from duetime_core.db.address import Address
from duetime_core.settings import Settings
from duetime_executor.running import progress


@pytest.fixture
def job():
    """Its database cannot be reached."""
    url = f"postgresql://nobody@127.0.0.1:{free_port()}/none"
    job = make_job("report", None)
    job._keeper = progress.LeaseKeeper(Address(url).name, 1)
    with progress.writing(Settings(database_url=url)):
        yield job


async def test_a_database_that_does_not_answer_fails_the_attempt(job, monkeypatch):
    monkeypatch.setattr(progress, "_TO_LOOK_UP", 0.2)

    error = await progress.uncommitted(job)

    assert isinstance(error, Unavailable)
    assert "did not say whether" in error.detail


async def test_a_system_that_allows_no_more_threads_fails_the_attempt(job, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        error = await progress.uncommitted(job)

    assert isinstance(error, Unavailable)
    assert "can't start new thread" in error.detail
