"""How a lane's hints and the pull share the starts."""

from datetime import UTC, datetime

import pytest

from duetime_core.hints import messages
from duetime_core.jobs import looks, submit
from duetime_core.jobs.starts import Start
from duetime_executor.intake import lane_reader
from duetime_executor.intake.lane_reader import LaneReader
from tests.support.desk import LANE
from tests.support.waiting import eventually


@pytest.fixture
async def link(desk):
    await desk.database.sync_clock()
    return {"up": True}


@pytest.fixture
def reader(desk, link):
    return LaneReader(desk.database, LANE, hinted=lambda: link["up"], changed=lambda: None)


async def step(desk, reader, limit=10, look=True):
    """One pass of an executor's intake. Gives the ids that it started."""
    if reader.has_work(now := desk.database.clock.time()):
        reader.pull_soon(now)
    elif look:
        found = await looks.first_waiting(desk.database, {LANE: reader.seen_until}, ["note"])
        reader.saw(found.get(LANE), now)
    if not reader.has_work(desk.database.clock.time()):
        return []
    rows = await reader.take(Start(LANE, "a", 30), limit)
    await reader.look_ahead()
    return [row["id"] for row in rows]


async def test_hints_have_a_head_start_only_while_the_link_is_up(desk, reader, link, monkeypatch):
    monkeypatch.setattr(lane_reader, "HEAD_START", 3600)
    id = await desk.submit()
    assert await step(desk, reader) == []

    link["up"] = False

    assert await eventually(lambda: step(desk, reader), 5) == [id]


async def test_the_head_start_is_waived_for_a_job_that_would_expire_in_it(desk, reader):
    id = await desk.submit(delay=0.2, expires_after=0.9)
    await desk.submit(delay=0.5, expires_after="1m")

    # With no look, it starts only if the reader wakes for it.
    assert await eventually(lambda: step(desk, reader, look=False), 5) == [id]
    assert reader.next_work() > desk.database.clock.time() + 60


async def test_jobs_whose_hints_were_lost_go_before_newer_hinted_ones(desk, reader):
    lost = await submit.submit(desk.database, [desk.placed(run_at="2020-01-01T00:00:00Z")] * 20)
    hinted = await submit.submit(desk.database, [desk.placed()] * 20)
    reader.add([messages.encode(job.id.bytes, desk.database.clock.time()) for job in hinted])

    started = [id for _ in range(20) for id in await step(desk, reader, limit=1)]

    assert set(started) == {job.id for job in lost}
    assert len(reader) == 20
    assert {id for _ in range(5) for id in await step(desk, reader)} == {job.id for job in hinted}


async def test_a_lane_whose_turns_are_rarer_than_its_pulls_starts_a_job_in_each(desk, reader, monkeypatch):
    monkeypatch.setattr(lane_reader, "PULL_EVERY", 0)
    hinted = await submit.submit(desk.database, [desk.placed()] * 3)
    reader.add([messages.encode(job.id.bytes, desk.database.clock.time()) for job in hinted])

    assert [await step(desk, reader, limit=1) for _ in hinted] == [[job.id] for job in hinted]


async def test_a_trickle_of_hints_for_backdated_jobs_does_not_hold_the_pull_back(desk, reader):
    lost, long_ago = await desk.submit(), datetime(2020, 1, 1, tzinfo=UTC)

    async def start_another():
        id = await desk.submit(run_at=long_ago.isoformat())
        reader.add([messages.encode(id.bytes, long_ago.timestamp())])
        return lost in await step(desk, reader)  # So each pull finds a hint waiting.

    await eventually(start_another, 8)
