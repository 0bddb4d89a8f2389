"""Nothing that a handler does ends its executor, or runs beside the job's next attempt."""

import json

from tests.support.waiting import eventually


async def test_forked_children_have_neither_the_executors_signals_nor_its_port_nor_its_jobs(unruly):
    wanted = {"pool": [1, 2], "terminate": -15, "fork": 7, "async_fork": 7, "listeners": 0}
    ids = [await unruly.submit(type) for type in wanted]

    executor = await unruly.start("", "--concurrency", 1)

    assert {job.type: json.loads(bytes(job.result)) for job in await unruly.ended(*ids)} == wanted
    assert "Draining" not in executor.log
    assert await executor.stop() == 0


async def test_an_exit_in_a_task_or_a_callback_ends_at_most_its_own_job(unruly):
    wanted = {
        "gather": "SystemExit: 0",
        "interrupt": "KeyboardInterrupt",
        "group": "SystemExit: 0",
        "thread": "SystemExit: 0",
        "callback": None,
        "stop": None,
    }
    ids = [await unruly.submit("leave", how) for how in wanted]

    executor = await unruly.start()

    assert [job.error and job.error.split("\n")[0] for job in await unruly.ended(*ids)] == [*wanted.values()]
    assert await executor.stop() == 0


async def test_an_attempt_lasts_until_the_work_that_it_handed_off_has_ended(unruly):
    overrunning, failing = ("to_thread", "own_pool", "anyio", "gather"), ("sibling_fails", "gather_fails")
    await unruly.start()
    await unruly.ended(
        await unruly.submit("hand_off", "anyio")
    )  # Its first use imports, and blocks the loop.

    ids = [await unruly.submit("hand_off", how, timeout=1, max_attempts=2) for how in overrunning]
    ids += [await unruly.submit("hand_off", how, max_attempts=2) for how in failing]

    outcomes = [[attempt.outcome for attempt in job.attempts] for job in await unruly.ended(*ids)]
    assert outcomes == [["timed_out"] * 2] * len(overrunning) + [["failed"] * 2] * len(failing)
    for id in map(str, ids):
        starts, ends = (unruly.installation.journal(event, id=id) for event in ("start", "end"))
        assert len(starts) == len(ends) == 2
        assert ends[0]["at"] < starts[1]["at"]


async def test_cancelling_every_task_reaches_only_the_jobs_own_and_a_failure_spares_a_shared_task(unruly):
    neighbour = await unruly.submit("gate", "open")
    await unruly.start()
    await eventually(lambda: unruly.installation.journal("start", id=str(neighbour)))

    ids = [await unruly.submit("cancel_all"), await unruly.submit("share", max_attempts=2)]
    for id in ids:
        await eventually(lambda id=id: has_ended(unruly, id))
    (unruly.installation.folder / "open").touch()

    jobs = await unruly.ended(neighbour, *ids)
    assert [job.status for job in jobs] == ["done"] * 3
    assert [bytes(job.result) for job in jobs[1:]] == [b"true", b"false"]


async def test_a_worker_drains_although_a_handler_has_taken_its_signals(unruly):
    id = await unruly.submit("take_signals")
    executor = await unruly.start()
    await unruly.ended(id)

    assert await executor.stop() == 0
    assert "Draining" in executor.log


async def has_ended(unruly, id):
    return (await unruly.desk.job(id)).status in ("done", "dead")


async def test_a_blocked_loop_is_put_down_to_its_job_and_not_to_the_database(unruly):
    id = await unruly.submit("block", 2.5)

    executor = await unruly.start()

    await unruly.ended()
    await eventually(lambda: "has been blocked" in executor.log)
    [line] = [json.loads(line) for line in executor.log.splitlines() if "has been blocked" in line]
    assert line["job_id"] == str(id)
    assert "in block_the_loop" in line["stack"]
    assert "unavailable" not in executor.log


async def test_with_an_eager_task_factory_a_handlers_first_step_is_watched_too(unruly):
    executor = await unruly.start("eager")

    [quick] = await unruly.ended(await unruly.submit("first_step"))
    [gathering] = await unruly.ended(await unruly.submit("first_step", "gather"))
    assert await unruly.lines("siblings", 1) == ["ended"]
    [overrunning] = await unruly.ended(await unruly.submit("first_step", "overrun", timeout=0.1))
    assert await unruly.lines("siblings", 2) == ["ended"] * 2

    assert [job.status for job in (quick, gathering, overrunning)] == ["done", "dead", "dead"]
    assert "does not stop" not in executor.log
    assert await executor.stop() == 0
