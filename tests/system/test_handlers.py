"""Handlers that time out, are interrupted, will not stop or misbehave. How their jobs arrive plays no part."""

import asyncio
import signal

import pytest

from tests.support.installation import outcomes
from tests.support.waiting import eventually


async def test_timeouts_and_interrupts_stop_async_and_plain_handlers(alone):
    await alone.start()
    types = ("gate", "polite_thread")
    slow = [await alone.submit(type, "never", timeout=0.2, max_attempts=1) for type in types]
    endless = [await alone.submit(type, "never", timeout=None) for type in types]

    for job in slow:
        dead = await alone.reaches(job, "dead")
        assert outcomes(dead) == ["timed_out"]
        assert dead["error"].startswith("It timed out: it ran for more than 0.2s.")
    assert "in wait_at_gate" in (await alone.get(f"/jobs/{slow[0]['id']}"))["error"]
    for job in endless:
        await alone.starts(job)
        await alone.call("DELETE", f"/jobs/{job['id']}", expect=409)
        await alone.call("DELETE", f"/jobs/{job['id']}", expect=202, interrupt=True)
        assert outcomes(await alone.reaches(job, "cancelled")) == ["interrupted"]
    assert len(alone.journal("start")) == len(alone.journal("end")) == 4


async def test_no_outcome_is_written_while_a_timed_out_thread_still_runs(alone):
    await alone.start()

    job = await alone.submit("deaf_thread", 1.5, timeout=0.1, backoff={"initial": 0})

    assert outcomes(await alone.reaches(job, "done")) == ["timed_out", "done"]
    assert alone.journal("end")[0]["at"] < alone.journal("start")[1]["at"]


async def test_a_blocked_event_loop_keeps_its_leases(alone):
    await alone.start()
    neighbour = await alone.submit("gate", "open")
    await alone.starts(neighbour)

    blocker = await alone.submit("block", 2 * alone.settings["lease"])

    assert outcomes(await alone.reaches(blocker, "done")) == ["done"]
    alone.open_gate("open")
    assert outcomes(await alone.reaches(neighbour, "done")) == ["done"]


async def test_what_cannot_be_stored_strands_nothing(alone):
    await alone.start()
    results, errors = (
        ["object", "huge", "surrogate"],
        ["nul", "long", "unprintable", "exit", "cancelled", "stop"],
    )

    ids = await alone.submit_many(
        [{"type": "odd", "payload": odd, "max_attempts": 1} for odd in results + errors]
    )
    await alone.drained()

    jobs = [await alone.get(f"/jobs/{id}") for id in ids]
    assert [job["status"] for job in jobs] == ["done"] * len(results) + ["dead"] * len(errors)
    assert all(job["error"].startswith("The result was not stored") for job in jobs[: len(results)])
    assert max(len(job["error"]) for job in jobs) < 8100
    assert jobs[-1]["error"].startswith("StopIteration\n")
    assert "in do_something_odd" in jobs[-1]["error"]
    assert alone.alive("executor")


async def test_an_executor_leaves_no_thread_that_could_crash_the_interpreter_as_it_ends(alone, tmp_path):
    await alone.start()
    [executor] = alone.alive("executor")
    await alone.reaches(await alone.submit("list_threads_at_exit"), "done")

    assert await executor.stop() == 0
    assert (tmp_path / "threads").read_text() == "MainThread"


@pytest.mark.parametrize("stubborn", ["gate", "deaf_thread"])
async def test_sigterm_finishes_what_it_can_takes_no_more_and_hands_back_the_rest(duetime, stubborn):
    await duetime.start("--drain", 2)
    [executor] = duetime.alive("executor")
    quick = await duetime.submit("gate", "open")
    slow = await duetime.submit(stubborn, "later" if stubborn == "gate" else 600, max_attempts=1)
    await asyncio.gather(duetime.starts(quick), duetime.starts(slow))

    executor.signal(signal.SIGTERM)
    await eventually(lambda: "Draining" in executor.log)
    late = await duetime.submit()
    duetime.open_gate("open")

    assert await executor.exited() == 0
    assert outcomes(await duetime.reaches(quick, "done")) == ["done"]
    assert (await duetime.get(f"/jobs/{late['id']}"))["attempts"] == []
    handed_back = await duetime.reaches(slow, "waiting")
    assert (handed_back["attempt"], outcomes(handed_back)) == (0, ["released"])
