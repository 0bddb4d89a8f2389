"""A dispatcher's loops sleep until one shared read finds work for them."""

import asyncio
import math
from datetime import timedelta

import pytest

from duetime._wire.backfills import BackfillRequest
from duetime.errors import Unavailable
from duetime_cli.local import free_port
from duetime_core.db.address import Address
from duetime_core.db.bookmark import Bookmark
from duetime_core.db.database import Database
from duetime_core.fleet import chores
from duetime_core.flow import debounce, pauses
from duetime_core.jobs import claims
from duetime_core.runtime.loops import Loops
from duetime_core.schedules import backfills
from duetime_dispatcher import lookout
from duetime_dispatcher.lookout import Lookout
from tests.support import fleet
from tests.support.batch_desk import BatchDesk
from tests.support.desk import ALL_SHARDS, OWNER, request
from tests.support.gate import Gate
from tests.support.waiting import eventually


async def waiting(desk, shards=()):
    return (await chores.read(desk.database, Bookmark(), claims.mask(shards), timedelta(minutes=1))).waiting


async def test_every_kind_of_work_is_seen(desk):
    batches, seen = BatchDesk(desk.store), set()

    async def news():
        new = await waiting(desk) - seen
        seen.update(new)
        return new

    await fleet.executor(desk)
    await desk.submit(delay="1h")
    schedule = await desk.schedule("every 1d")
    await desk.tick()
    assert await waiting(desk, ALL_SHARDS) == set()

    await desk.submit(delay=50, shard=1)
    assert (await waiting(desk, [1]), await waiting(desk, [2])) == ({"claims"}, set())
    await desk.sql("UPDATE duetime.schedule_progress SET wake_at = now()")
    assert await news() == {"ticks"}
    await desk.submit(sequence="s")
    assert await news() == {"sequences"}
    await desk.submit(debounce={"key": "k", "wait": 60})
    assert await news() == {"merges"}
    await debounce.merge(desk.database, await debounce.unmerged(desk.database, ""))
    assert await news() == {"successors"}
    await batches.add(batch := await batches.open(), delay="1h")
    assert await news() == {"batch_changes"}
    await batches.close(batch, cancel=True)
    assert await news() == {"cancelled_batches"}
    await desk.submit(run_at="2020-01-01T00:00:00Z")
    assert await news() == {"types"}
    await Gate(desk.store).limit(concurrency=1)
    assert await news() == {"rules"}
    past = {"start": desk.store.now() - timedelta(days=300), "end": desk.store.now() - timedelta(days=1)}
    await backfills.create(desk.store, schedule, None, request(BackfillRequest, **past))
    await desk.sql("UPDATE duetime.backfills SET wake_at = now()")
    assert await news() == {"backfills"}


async def test_jobs_that_are_still_parked_after_their_rule_has_gone_are_seen(desk):
    await desk.submit(group="g")
    await pauses.set_paused(desk.store, OWNER, "g", True)
    await Gate(desk.store).park()
    await pauses.set_paused(desk.store, OWNER, "g", False)
    assert await waiting(desk) == {"rules"}

    await Gate(desk.store).park()

    assert await waiting(desk) == set()


@pytest.mark.parametrize(("due_in", "is_near"), [(-50, False), (0, True), (50, False)])
async def test_only_the_far_read_finds_a_claim_that_is_not_due_about_now(desk, due_in, is_near):
    await desk.submit(run_at=desk.store.now() + timedelta(seconds=due_in))

    near = await chores.read(desk.database, Bookmark(), claims.mask(ALL_SHARDS), None)

    assert ("claims" in near.waiting) == is_near
    assert "claims" in await waiting(desk, ALL_SHARDS)


async def test_a_costly_far_read_is_not_made_at_every_poll(desk, monkeypatch):
    read, horizons = chores.read, []

    async def slow_when_far(database, bookmark, shards, horizon, **options):
        horizons.append(horizon)
        await asyncio.sleep(0.2 if horizon else 0)
        return await read(database, bookmark, shards, horizon, **options)

    monkeypatch.setattr(chores, "read", slow_when_far)
    looking = Lookout(desk.database, None)
    for _ in range(8):
        await looking.step()

    assert horizons == [timedelta(minutes=1)] * 4 + [None] * 4  # One slow read might have been a stall.


async def test_loops_whose_work_may_commit_late_stay_awake_while_the_read_seldom_goes_back(desk):
    found = await chores.read(desk.database, Bookmark(shortest_gap=30), 0, timedelta(minutes=1))

    assert found.waiting == {"ticks", "sequences", "batch_changes"}


@pytest.fixture
def counted(monkeypatch):
    """A step that counts its calls, and that only the lookout can wake."""
    monkeypatch.setattr(lookout, "LONGEST_SLEEP", 3600)

    async def step():
        step.calls += 1
        return 0.001

    step.calls = 0
    return step


async def test_a_loop_sleeps_until_it_has_work_and_again_when_that_is_done(desk, counted, monkeypatch):
    monkeypatch.setattr(lookout, "STAYS_AWAKE", 0.1)
    looking = Lookout(desk.database, None)
    step, alarm = looking.when("sequences", counted)
    async with Loops() as loops:
        loops.run("sequences", step, alarm)
        await eventually(lambda: counted.calls)
        for _ in range(5):
            await looking.step()
        assert counted.calls == 1

        loops.run("look", looking.step)
        await desk.submit(sequence="s")
        await eventually(lambda: counted.calls > 3)

        await desk.pass_turns()

        async def is_asleep():
            return await step() > 60

        await eventually(is_asleep)


async def test_loops_poll_for_themselves_while_the_shared_read_fails(counted, monkeypatch):
    monkeypatch.setattr(lookout, "STAYS_AWAKE", math.inf)
    database = Database(Address(f"postgresql://nobody@127.0.0.1:{free_port()}/none"))
    looking = Lookout(database, None)
    step, _ = looking.when("ticks", counted)
    await step()
    await step()
    assert counted.calls == 1

    with pytest.raises(Unavailable):
        await looking.step()
    await step()

    assert counted.calls == 2
    database.close()
