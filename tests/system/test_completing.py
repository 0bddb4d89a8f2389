"""`job.complete` in each kind of handler, on real services."""

import asyncio

import pytest

from tests.support.waiting import eventually

KINDS = ("async", "thread", "isolated")


@pytest.mark.parametrize(
    "fates",
    [["returns", "raises", "rolls back once"], pytest.param(["is killed"], marks=pytest.mark.long)],
    ids=" or ".join,
)
async def test_each_job_writes_once_and_is_done_with_its_result(alone, fates):
    await alone.sql("CREATE TABLE public.written (id text)")
    await asyncio.gather(alone.api(), alone.executor(app="tests.support.completing:app"))
    ids = []

    for kind in KINDS:
        jobs = [await alone.submit(kind, fate, backoff={"initial": 0}) for fate in fates]
        for job, fate in zip(jobs, fates, strict=True):
            job = await alone.reaches(job, "done", 60)
            assert (job["result"], job["error"]) == (fate, None)
            assert job["attempt"] == (2 if fate == "rolls back once" else 1)
            ids.append(job["id"])

    assert sorted(id for (id,) in await alone.sql("SELECT id FROM public.written")) == sorted(ids)


async def test_an_untidy_handler_neither_loses_its_writes_unnoticed_nor_repeats_them(alone):
    await alone.sql("CREATE TABLE public.written (id text)")
    await asyncio.gather(alone.api(), alone.executor(app="tests.support.completing:app"))
    expected = {  # The status, the attempts, the rows written, and the error.
        ("untidy", "forgets to commit"): ("dead", 2, 0, "Commit it before you return"),
        ("untidy-isolated", "forgets to commit"): ("dead", 2, 0, "Commit it before you return"),
        ("untidy-async", "forgets to commit"): ("dead", 2, 0, "Commit it before you return"),
        ("untidy", "rolls back"): ("dead", 2, 0, "has not committed"),
        ("untidy", "begins again"): ("done", 1, 0, ""),
        ("untidy", "calls it twice"): ("dead", 2, 0, "Call `job.complete` once"),
        ("untidy-async", "has no transaction"): ("dead", 1, 1, "in no transaction"),
    }

    jobs = [await alone.submit(*case, max_attempts=2, backoff={"initial": 0}) for case in expected]

    for job, (status, attempts, rows, error) in zip(jobs, expected.values(), strict=True):
        job = await alone.reaches(job, status, 60)
        written = await alone.sql("SELECT FROM public.written WHERE id = $1", job["id"])
        assert (job["attempt"], len(written)) == (attempts, rows)
        assert error in (job["error"] or "")


async def test_what_follows_a_completed_job_gets_its_outcome_once(alone):
    await alone.sql("CREATE TABLE public.written (id text)")
    await asyncio.gather(alone.api(), alone.dispatcher(), alone.executor(app="tests.support.completing:app"))
    then, fates = {"type": "follow"}, ["raises", "returns"]
    batch = await alone.call("POST", "/batches", {"then": then})

    for fate in fates:
        await alone.submit("thread", fate, batch=batch["id"], then=then, max_attempts=1)
    await alone.call("POST", f"/batches/{batch['id']}/close")

    async def results():
        found = [job["result"] for job in await alone.all("/jobs", type="follow", status="done")]
        return len(found) >= 3 and sorted(found, key=str)

    *chained, counts = await eventually(results)
    assert chained == fates
    assert (counts["total"], counts["done"], counts["dead"]) == (
        4,
        4,
        0,
    )  # A member's `then` is a member too.

    for fate in fates:  # The second can start only once the first has given up its debounce key.
        job = await alone.submit("thread", fate, debounce={"key": "k", "wait": 0.01}, max_attempts=1)
        assert (await alone.reaches(job, "done"))["result"] == fate
