"""What becomes of a job's progress and checkpoint over its life."""

import json
from datetime import timedelta

from duetime._wire.ids import FIRST_ID
from duetime._wire.requests import JobEdit
from duetime_cli.commands.shards import _rebalance as rebalance
from duetime_core import replays
from duetime_core.db.bookmark import Bookmark
from duetime_core.db.cluster import Store
from duetime_core.db.schema import migrate
from duetime_core.jobs import dead_hooks, edits, progress, retention, starts
from tests.support.desk import LANE, Desk, request


async def checkpoint(desk, attempt, value, serial=0):
    sent = progress.Checkpoint(attempt.id, attempt.fence, attempt.token, serial, value)
    return (await progress.save_checkpoints(desk.database, [sent]))[serial]


async def report(desk, attempt, done):
    await progress.save_progress(
        desk.database, [progress.JobProgress(attempt.id, attempt.fence, done, 9, "")]
    )


async def next_checkpoints(database):
    start, any_time = starts.Start(LANE, "a", 30), database.clock.now() + timedelta(days=1)
    rows = await starts.start_overdue(database, start, Bookmark(), any_time, 100)
    return [starts.extras_of(row).checkpoint for row in rows]


async def test_only_the_attempt_that_holds_the_job_stores_a_checkpoint(desk):
    [first] = await desk.start(id := await desk.submit(backoff={"initial": 0}))
    assert await checkpoint(desk, first, "2", serial=2) == "stored"
    await checkpoint(desk, first, "1", serial=1)  # It arrives late.
    await desk.finish(first, kind="released")

    assert await checkpoint(desk, first, "3", serial=3) == "stale"
    [second] = await desk.pull()
    assert await checkpoint(desk, first, "4", serial=4) == "stale"
    await report(desk, first, 4)
    job = await desk.job(id)
    assert (bytes(job.checkpoint), job.progress) == (b"2", None)

    assert await checkpoint(desk, second, "5") == "stored"
    await desk.finish(second)
    await report(desk, second, 9)
    assert await checkpoint(desk, second, "6", serial=1) == "stale"
    job = await desk.job(id)
    assert (bytes(job.checkpoint), job.progress.done) == (b"5", 9)


async def test_a_replay_and_the_dead_hook_get_the_checkpoint(desk):
    await dead_hooks.declare(desk.database, ["default"], ["note"], [dead_hooks.DeadHook("note", "mourn")])
    [attempt] = await desk.start(id := await desk.submit())
    await checkpoint(desk, attempt, r'"\u0000"')
    await report(desk, attempt, 3)
    await desk.finish(attempt, kind="rejected")

    [(told,)] = await desk.sql("DELETE FROM duetime.jobs RETURNING payload")
    await replays.replay_one(desk.store, id, None)

    assert (json.loads(told)["checkpoint"], json.loads(told)["progress"]["done"]) == ("\0", 3)
    assert await next_checkpoints(desk.database) == [r'"\u0000"']


async def test_an_edit_of_the_payload_starts_over_and_no_other_edit_does(desk):
    ids = [await desk.submit(payload="old") for _ in range(2)]
    for attempt in await desk.start(*ids):
        await checkpoint(desk, attempt, "7")
        await report(desk, attempt, 7)
        await desk.finish(attempt, kind="released")

    await edits.edit(desk.store, ids[0], None, request(JobEdit, payload="new"))
    await edits.edit(desk.store, ids[1], None, request(JobEdit, max_attempts=3))

    assert [(await desk.job(id)).progress is None for id in ids] == [True, False]
    assert await next_checkpoints(desk.database) == [None, "7"]


async def test_retention_removes_them_with_their_job_and_not_before(desk):
    attempts = await desk.start(*[await desk.submit() for _ in range(2)])
    for attempt in attempts:
        await checkpoint(desk, attempt, "1")
    await desk.finish(attempts[0])
    await desk.finish(attempts[1], kind="rejected")

    await retention.free_keys(desk.database, (await desk.job(attempts[0].id)).finished_at.date(), FIRST_ID)

    assert [id for (id,) in await desk.sql("SELECT job_id FROM duetime.job_progress")] == [attempts[1].id]


async def test_a_checkpoint_moves_with_its_shard(new_database):
    urls = [new_database(), new_database(migrated=False)]
    async with Store(urls[:1]) as store:
        desk = Desk(store)
        for attempt in await desk.start(*[await desk.submit(shard=shard) for shard in (0, 63)]):
            await checkpoint(desk, attempt, "7")
            await desk.finish(attempt, kind="released")
    await migrate(urls)

    await rebalance(urls, (), dry_run=False)

    async with Store(urls) as store:
        assert [await next_checkpoints(database) for database in store.databases] == [["7"], ["7"]]
