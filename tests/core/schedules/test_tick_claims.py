"""A dispatcher's tick stores as claimed the jobs whose hints it will publish, and no others."""

from datetime import timedelta

import pytest

from duetime._wire import ids
from duetime_core.db.bookmark import START, Bookmark
from duetime_core.jobs import claims
from duetime_core.schedules import ticking
from tests.support.desk import ALL_SHARDS


async def waking(desk, **job):
    start_at = desk.store.now() + timedelta(minutes=10)
    id = await desk.schedule("every 1h", start_at=start_at, job={"type": "note"} | job)
    await desk.pass_time(minutes=9, seconds=30)
    return id


async def left_to_claim(desk):
    return (await claims.claim(desk.database, ALL_SHARDS, START, desk.store.now() + timedelta(hours=1))).rows


async def test_a_tick_gives_what_a_claim_would_have(desk):
    await waking(desk)

    ticked = await ticking.tick_waking(desk.database, ALL_SHARDS, Bookmark(), claim=True)

    assert await left_to_claim(desk) == []
    await desk.sql("UPDATE duetime.jobs SET claimed = false")
    [claimed] = await left_to_claim(desk)
    assert [dict(row) for row in ticked.claimed] == [dict(claimed) | {"claimed": True}]


@pytest.mark.parametrize("why", ["not asked to", "another's shard"])
async def test_a_job_that_this_dispatcher_will_not_hint_is_left_for_a_claim(desk, why):
    id = await waking(desk)
    shards = set(ALL_SHARDS) - ({ids.shard_of(id)} if why == "another's shard" else set())

    ticked = await ticking.tick_waking(desk.database, shards, Bookmark(), claim=why != "not asked to")

    assert (ticked.schedules, ticked.claimed) == (1, [])
    assert len(await left_to_claim(desk)) == 1


@pytest.mark.parametrize("job", [{"sequence": "account"}, {"group": "paused"}])
async def test_a_job_that_may_not_start_yet_gets_no_hint(desk, job):
    await desk.sql(
        "INSERT INTO duetime.paused_groups (tenant, paused, changed_at) "
        "VALUES (duetime.tenant('default', 'paused'), true, now())"
    )
    await waking(desk, **job)

    ticked = await ticking.tick_waking(desk.database, ALL_SHARDS, Bookmark(), claim=True)

    assert ticked.claimed == []
    assert len(await desk.sql("SELECT FROM duetime.jobs")) == 1
