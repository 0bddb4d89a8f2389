"""A bad job among healthy ones: it crashes its process, holds the interpreter's lock, or does not stop."""

import pytest
from pytest import param  # noqa: PT013

from tests.support.installation import HARMFUL, outcomes
from tests.support.waiting import eventually

long = pytest.mark.long
AT_ONCE = {"backoff": {"initial": 0}}


async def start(alone, *arguments, neighbours=0, type="healthy", payload="open"):
    """With no dispatcher, and a lease that no test outlasts, so that only the supervisor can take jobs back."""
    await alone.api()
    executor = await alone.executor(*arguments, app=HARMFUL, lease=120)
    job = {"type": type, "payload": payload, "max_attempts": 2}
    ids = await alone.submit_many([job] * neighbours)
    await eventually(lambda: len(alone.journal()) == neighbours)
    return executor, [{"id": id} for id in ids]


async def all_finish(alone, jobs):
    alone.open_gate("open")
    finished = [await alone.reaches(job, "done") for job in jobs]
    assert {job["attempt"] for job in finished} == {1}
    assert alone.journal("overlap") == []
    return finished


@long
async def test_a_job_that_kills_its_process_dies_alone(alone):
    executor, neighbours = await start(alone, neighbours=20)

    culprit = await alone.submit("die", max_attempts=3, **AT_ONCE)
    await alone.starts(culprit, 2)
    await eventually(lambda: executor.log.count("Took back") == 2)
    await all_finish(alone, neighbours)

    dead = await alone.reaches(culprit, "dead", 60)
    assert [attempt["attempt"] for attempt in dead["attempts"]] == [1, 1, 1, 2, 3]
    assert dead["error"] == "Its process was ended by signal 9 (Killed), perhaps for using too much memory."
    assert "The job is dead: Its process was ended" in executor.log

    await alone.call("POST", f"/jobs/{culprit['id']}/replay")
    await alone.starts(culprit, 6)
    assert await executor.metric("duetime_executor_replacements_total", reason="crashed") == 2


async def test_with_one_attempt_a_job_is_not_run_again_unless_its_handler_had_not_begun(alone):
    await start(alone)
    one = {"max_attempts": 1, "run_at": "2020-01-01T00:00:01Z"}

    begun, _, unbegun = await alone.submit_many(
        [
            one | {"type": "healthy", "payload": "never", "run_at": "2020-01-01T00:00:00Z"},
            one | {"type": "die"},
            one | {"type": "healthy", "run_at": "2020-01-01T00:00:02Z"},
        ]
    )

    assert "Another job may have been the cause." in (await alone.reaches({"id": begun}, "dead"))["error"]
    assert outcomes(await alone.reaches({"id": unbegun}, "done")) == ["released", "done"]
    assert len(alone.journal()) == 3


@long
async def test_a_job_that_waits_for_an_isolated_process_has_not_begun(alone):
    executor, _ = await start(alone, "--isolated-processes", 1, neighbours=1, type="isolated.healthy")
    waiting = await alone.submit("isolated.healthy", max_attempts=1, timeout=0.1)
    await alone.reaches(waiting, "running")
    await alone.reaches(await alone.submit("sleep", 0.3), "done")

    executor.workers()[0].kill()

    alone.open_gate("open")
    assert outcomes(await alone.reaches(waiting, "done")) == ["released", "done"]


@long
async def test_a_segmentation_fault_is_stored_with_its_stack(alone):
    await start(alone)

    for type in ("segfault", "isolated.segfault"):
        error = (await alone.reaches(await alone.submit(type, max_attempts=1), "dead"))["error"]
        assert error.startswith("Its process was ended by signal 11")
        assert "in segfault" in error


@pytest.mark.parametrize("type", ["bad_regex", param("bad_regex_on_the_loop", marks=long)])
async def test_a_handler_that_holds_the_lock_is_killed_at_its_timeout(alone, type):
    """The neighbours are of the same type as the first culprit, so a stack alone cannot tell them apart."""
    executor, neighbours = await start(alone, neighbours=5, type="bad_regex", payload="healthy")

    culprit = await alone.submit(type, timeout=0.5, max_attempts=2, **AT_ONCE)

    dead = await alone.reaches(culprit, "dead")
    assert outcomes(dead) == ["timed_out", "timed_out"]
    for attempt in dead["attempts"]:
        assert attempt["error"].startswith("It timed out: it ran for more than 0.5s.")
        assert f"in {type}" in attempt["error"]
    assert {tuple(outcomes(job)) for job in await all_finish(alone, neighbours)} == {("crashed", "done")}
    assert await executor.metric("duetime_executor_replacements_total") == 1


@long
async def test_a_block_that_cannot_be_traced_is_not_put_down_to_a_job_that_it_holds_up(alone):
    await start(alone)

    held_up, blocker = await alone.submit_many(
        [
            {"type": "healthy", "payload": "open", "timeout": 2, "max_attempts": 2},
            {"type": "block_in_c", "max_attempts": 2},
        ]
    )

    await alone.reaches({"id": blocker}, "done")
    [job] = await all_finish(alone, [{"id": held_up}])
    assert outcomes(job) == ["crashed", "done"]


@long
async def test_while_a_process_is_blocked_another_takes_new_jobs_and_an_interrupt_ends_it(alone):
    await start(alone)
    held_up = await alone.submit("healthy", "open", timeout=1.5)
    await alone.starts(held_up)
    culprit = await alone.submit("bad_regex", timeout=None)
    await alone.starts(culprit)

    await alone.reaches(await alone.submit("sleep", 1.5), "done")
    await alone.reaches(culprit, "running", 0.1)
    alone.open_gate("open")
    await alone.call("DELETE", f"/jobs/{culprit['id']}", expect=202, interrupt=True)

    assert outcomes(await alone.reaches(culprit, "cancelled")) == ["interrupted"]
    await all_finish(alone, [held_up])


@long
async def test_a_stand_in_goes_when_the_blocked_process_comes_back(alone):
    executor, _ = await start(alone)
    workers = executor.workers()

    assert outcomes(await alone.reaches(await alone.submit("block", 4), "done")) == ["done"]

    assert "is blocked" in executor.log
    await eventually(lambda: executor.workers() == workers)


@long
@pytest.mark.parametrize(
    ("type", "place"),
    [
        ("deaf", "deaf"),
        ("deaf_to_cancellation", "deaf_to_cancellation"),
        ("deaf_in_to_thread", "sleep_for_long"),
    ],
)
async def test_a_handler_that_ignores_its_timeout_has_its_process_replaced(alone, type, place):
    executor, neighbours = await start(alone, "--drain", 0, neighbours=3)
    [old] = executor.workers()
    culprit = await alone.submit(type, timeout=0.1, max_attempts=2, **AT_ONCE)

    await eventually(lambda: len(executor.workers()) == 2)
    assert (await alone.reaches(await alone.submit("healthy"), "done"))["result"] != old.pid
    assert len(alone.journal(id=culprit["id"])) == 1
    assert [outcomes(job) for job in await all_finish(alone, neighbours)] == [["done"]] * 3

    dead = await alone.reaches(culprit, "dead")
    assert outcomes(dead) == ["timed_out", "timed_out"]
    assert all(f"in {place}" in attempt["error"] for attempt in dead["attempts"])
    assert await executor.metric("duetime_executor_replacements_total") == 1
    assert alone.journal("overlap") == []


@long
async def test_jobs_of_nodes_that_are_lost_spend_no_attempt_and_start_few_processes(alone):
    await alone.api()
    await alone.dispatcher()
    arguments = "--concurrency", 200
    ids = await alone.submit_many([{"type": "healthy", "payload": "open", "max_attempts": 2}] * 200)
    for lost in (1, 2):
        executor = await alone.executor(*arguments, app=HARMFUL)
        await eventually(lambda lost=lost: len(alone.journal()) == 200 * lost)
        executor.kill()

    executor = await alone.executor(*arguments, "--isolated-processes", 2, app=HARMFUL)

    await eventually(lambda: len(alone.journal()) == 402)
    await alone.reaches(await alone.submit("healthy"), "done")
    assert len(executor.family()) == 3
    await all_finish(alone, [{"id": id} for id in ids])
    assert len(executor.family()) == 3


@long
async def test_processes_for_suspects_start_one_at_a_time_until_there_are_enough(alone):
    executor, suspects = await start(alone, neighbours=6)
    (slow_start := alone.folder / "slow start").touch()
    executor.workers()[0].kill()
    await eventually(lambda: len(alone.journal()) == 12)
    executor.workers()[0].kill()
    await eventually(lambda: executor.log.count("Took back") == 2)
    for job in suspects:
        await alone.reaches(job, "running")
    await alone.reaches(await alone.submit("sleep", 0.3), "done")

    assert len(executor.family()) == 2
    slow_start.unlink()
    await eventually(lambda: len(alone.journal()) == 12 + 1 + 4)
    await all_finish(alone, suspects)
