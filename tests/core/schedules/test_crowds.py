"""A crowd of schedules has its jobs made early, and the rules for them stay the same."""

import itertools
from datetime import timedelta

import pytest

from duetime._wire import ids
from duetime._wire.requests import ScheduleRequest
from duetime._wire.schedules import new_schedule
from duetime.errors import Unavailable
from duetime_core.jobs.lead_time import MOST_AHEAD
from duetime_core.schedules import crowds
from duetime_core.schedules import edits as schedule_edits
from duetime_core.schedules.tick_size import TickSize
from tests.support.desk import ALL_SHARDS, OWNER, request

MINUTE = timedelta(minutes=1)
# The first 60 of those that wake in each of these minutes, had there been so many a second.
WAKING = """
    INSERT INTO duetime.schedule_progress (id, watched_from, triggered, wake_at, last_slot, next_slot)
    SELECT gen_random_uuid(), now(), false, minute + n * interval '1s' / $3::integer, minute - $4::interval, minute
    FROM generate_series($1::timestamptz, $2, '1m') AS minute, generate_series(1, 60) AS n
"""


def in_minutes(desk, minutes):
    return desk.store.now().replace(second=0, microsecond=0) + minutes * MINUTE


@pytest.mark.parametrize(
    ("usual", "more", "interval", "is_crowd"),
    [
        (1, 14_000, 60, True),
        (2000, 14_000, 60, True),
        (1, 500, 60, False),
        (20_000, 1, 60, False),
        (1, 14_000, 10, False),
    ],
)
async def test_a_crowd_is_far_more_than_usual_of_schedules_that_can_go_early(
    desk, usual, more, interval, is_crowd
):
    now = in_minutes(desk, 0)
    await desk.sql(WAKING, now, now + 40 * MINUTE, usual, 60 * MINUTE)
    for slot in (now + 15 * MINUTE, now + 28 * MINUTE):
        await desk.sql(WAKING, slot - 5 * MINUTE, slot - 2 * MINUTE, more, interval * MINUTE)

    found = await crowds.find(desk.database, now)

    assert found == ((now + 9 * MINUTE, now + 17 * MINUTE) if is_crowd else None)


@pytest.fixture
def crowded(desk, monkeypatch):
    """Makes hourly schedules for a slot so many minutes off, which count as a crowd however few they are."""

    async def create(count, minutes):
        slot = in_minutes(desk, minutes)
        body = request(ScheduleRequest, spec="every 1h", start_at=slot, job={"type": "note"})
        new = [new_schedule(body, OWNER, desk.store.now())] * count
        await schedule_edits.create(desk.store, new, update=False)
        first, last = slot - 6 * MINUTE, slot + 2 * MINUTE

        async def find(database, since):
            return crowds.Crowd(first, last) if since < last else None

        monkeypatch.setattr(crowds, "find", find)
        return slot

    return create


async def tick_early(desk, shards=ALL_SHARDS):
    early, size = crowds.EarlyTicks(desk.database), TickSize()
    assert await early.tick((), size) == ([], False)
    for _ in range(200):
        size.limit = 3
        _, more = await early.tick(shards, size)
        if not more:
            return
    pytest.fail("the early ticks never end")


async def jobs(desk):
    return await desk.sql("SELECT * FROM duetime.jobs ORDER BY created_at, id")


async def test_each_job_is_made_once_by_the_holder_of_its_shard_and_in_the_order_of_starts(desk, crowded):
    slot = await crowded(200, minutes=14)
    assert await desk.tick() == 0

    await tick_early(desk, range(32))
    ours = [job["id"] for job in await jobs(desk)]
    await tick_early(desk)

    assert {ids.shard_of(id) < 32 for id in ours} == {True}
    # Two batches of three are made at once.
    assert max(abs(place - sorted(ours).index(id)) for place, id in enumerate(ours)) < 6
    made = await jobs(desk)
    assert [job["run_at"] for job in made] == [slot] * 200
    assert len({job["schedule_id"] for job in made}) == 200
    await desk.pass_time(minutes=14)
    assert await desk.tick() == 0
    assert len(await desk.pull(1000)) == 200


async def test_a_batch_that_fails_does_not_hide_the_jobs_of_the_other(desk, crowded, monkeypatch):
    await crowded(20, minutes=14)
    tick_batch, calls = crowds.tick_batch, itertools.count()

    async def fail_every_other(*arguments, **options):
        if next(calls) % 2:
            raise Unavailable("It timed out.")
        return await tick_batch(*arguments, **options)

    monkeypatch.setattr(crowds, "tick_batch", fail_every_other)
    early, told = crowds.EarlyTicks(desk.database), []
    while not await jobs(desk):
        early._look_at = 0
        told += (await early.tick(ALL_SHARDS, TickSize(), claim=True))[0]
        early._after = crowds.Position(max(early._after.at, desk.store.now()) + MINUTE / 2)

    assert sum(len(ticked.claimed) for ticked in told) == len(await jobs(desk))


async def test_no_job_is_made_further_ahead_than_lists_allow_for(desk, crowded):
    await crowded(100, minutes=19)

    await tick_early(desk)

    made = await jobs(desk)
    assert 0 < len(made) < 100
    assert 15 * MINUTE < max(job["run_at"] - job["created_at"] for job in made) <= MOST_AHEAD


async def test_a_pause_withdraws_a_job_that_was_made_early_and_the_slot_runs_after_a_resume(desk, crowded):
    await crowded(1, minutes=14)
    await tick_early(desk)
    [job] = await jobs(desk)

    await desk.edit_schedule(job["schedule_id"], paused=True)
    assert await jobs(desk) == []
    await desk.edit_schedule(job["schedule_id"], paused=False)
    await desk.pass_time(minutes=14)
    await desk.tick()

    assert len(await desk.pull(10)) == 1
