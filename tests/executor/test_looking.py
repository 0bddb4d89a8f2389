"""What an executor looks for and listens to, and what it leaves to its peers."""

import math
from contextlib import asynccontextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest

from duetime._wire.lanes import Lane
from duetime_core.db import notices
from duetime_core.db.bookmark import Pace
from duetime_core.db.notices import Due, Notifier
from duetime_core.fleet import presence
from duetime_core.jobs import looks
from duetime_core.runtime.loops import Alarm, Loops
from duetime_executor.intake import lane_reader
from duetime_executor.intake.lane_reader import LaneReader
from duetime_executor.intake.lookout import Lookout
from duetime_executor.intake.shifts import Shifts
from tests.support.desk import LANE
from tests.support.gate import Gate
from tests.support.waiting import eventually

LOW = Lane("default", "low")
LAST_STATEMENTS = "SELECT query FROM pg_stat_activity WHERE datname = current_database()"


@asynccontextmanager
async def listening(desk, *, hinted=False, on_duty=True, peers=2):
    """An executor that has found nothing so far, and that looks only when the test says so."""
    await desk.database.sync_clock()
    shifts = Shifts("me")
    shifts.arrange(dict.fromkeys(map(str, range(peers - 1)), False), hinted=hinted)
    shifts.on_duty = lambda at, now: on_duty
    readers = {
        lane: LaneReader(desk.database, lane, hinted=lambda: hinted, changed=list, on_duty=shifts.on_duty)
        for lane in (LANE, LOW)
    }
    for reader in readers.values():
        reader.pull_at = math.inf

    def hear(due):
        for lane, at in due.items():
            readers[lane].expect(at)

    starter = SimpleNamespace(shifts=shifts, readers=readers, open=True, alarm=Alarm(), hear=hear)
    lookout, alive = Lookout(desk.database, starter, ["note"], lambda: hinted), []
    await lookout.step()
    async with Loops() as loops:
        loops.spawn("listen", lookout.listener.run(lambda: alive.append(True)))
        await eventually(lambda: alive)
        yield lookout, lambda: {lane for lane, reader in readers.items() if reader.pull_at < math.inf}


@pytest.mark.parametrize(
    ("hinted", "on_duty", "expected"),
    [(False, True, {LANE, LOW}), (False, False, {LOW}), (True, True, {LOW})],
)
async def test_an_ordinary_job_wakes_only_who_is_on_duty_and_a_short_lived_one_everyone(
    desk, hinted, on_duty, expected
):
    async with listening(desk, hinted=hinted, on_duty=on_duty) as (_, woken):

        async def tell():
            await desk.submit(delay=1, expires_after=2, urgency="low")
            Notifier(desk.database).tell(Due({LANE: desk.store.now(), LOW: desk.store.now()}))
            return LOW in woken()

        await eventually(tell, interval=0.1)

        assert woken() == expected


async def test_among_many_an_executor_stops_listening_to_a_busy_channel_until_its_shift(desk):
    async def last_said(statement):
        Notifier(desk.database).tell(Due({LANE: desk.store.now()}))
        return any(statement(row["query"]) for row in await desk.sql(LAST_STATEMENTS))

    async with listening(desk, on_duty=False, peers=24) as (lookout, woken):
        await eventually(lambda: last_said(lambda text: text == "UNLISTEN *"))
        assert not woken()

        await lookout.step()

        async def call():
            await notices.wake_executors(desk.database, Due({LOW: desk.store.now()}))
            return woken()

        assert await eventually(call) == {LOW}


async def test_a_look_finds_what_no_notice_announced_even_after_the_shift(desk):
    async with listening(desk, on_duty=False) as (lookout, woken):
        await desk.submit(run_at="2020-01-01T00:00:00Z")
        await desk.submit(delay=60, urgency="low")

        async def look():
            await lookout.step()
            return woken()

        assert await eventually(look) == {LANE}


async def test_a_short_lived_job_is_announced_sooner_than_an_ordinary_one(desk):
    async with listening(desk) as (_, woken):

        async def tell():
            await desk.submit(delay=1.5, expires_after=2, urgency="low")
            Notifier(desk.database).tell(Due({LOW: desk.store.now() + timedelta(seconds=1.5)}))
            return woken()

        assert await eventually(tell, interval=0.1) == {LOW}


async def test_every_lane_is_pulled_while_looks_are_too_costly_to_go_back(desk):
    async with listening(desk) as (lookout, woken):
        lookout._restarts = Pace(shortest_gap=30)

        await lookout.step()

        assert woken() == {LANE, LOW}


async def test_with_hints_a_look_leaves_them_their_head_start_but_for_a_job_that_gets_none(desk, monkeypatch):
    monkeypatch.setattr(lane_reader, "HEAD_START", 3600)
    async with listening(desk, hinted=True) as (lookout, woken):
        await desk.submit()
        await desk.submit(sequence="s", urgency="low")
        await desk.sql("UPDATE duetime.jobs SET claimed = true")
        await desk.database.fetch("pass_turns", after=desk.store.now().replace(year=2020), limit=1)

        await lookout.step()

        assert woken() == {LOW}


async def test_a_look_passes_over_the_jobs_that_a_pull_would_not_start(desk):
    paused = Lane("paused", "normal")
    await desk.sql("INSERT INTO duetime.queues VALUES ('paused', true, now())")
    await Gate(desk.store).limit(concurrency=1)
    await desk.submit(type="free")
    await desk.pull()
    await desk.submit(type="free", queue="paused")
    await desk.submit(type="unknown")
    await desk.submit(type="note")
    await desk.submit(type="free", run_at="2020-01-01T00:00:00Z", expires_after=1)
    ours = await desk.submit(type="free")

    found = await looks.first_waiting(desk.database, {LANE: 0, paused: 0}, ["free", "note"])

    assert found == {LANE: ((await desk.job(ours)).run_at, False, None)}


async def test_peers_are_the_live_executors_that_serve_the_same_jobs_in_the_same_way(desk):
    async def report(name, lasts=60, lanes=(LANE, LOW), types=("a", "b"), **details):
        details = {"broker": None, "draining": False, "was_full": False} | details
        return await presence.report_executor(desk.database, name, lasts, lanes, types, **details)

    await report("same", lanes=[LOW, LANE])
    await report("full", was_full=True)
    await report("gone", lasts=-1)
    await report("leaving", draining=True)
    await report("fewer lanes", lanes=[LANE])
    await report("fewer types", types=["a"])
    await report("with hints", broker=True)
    await report("me")

    assert (await report("me")).peers == {"same": False, "full": True}
