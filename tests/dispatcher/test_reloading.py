"""A dispatcher that gains shards takes over the hints of the jobs that were claimed there."""

from datetime import timedelta

from duetime_core.jobs import claims, submit
from duetime_dispatcher import wheel
from duetime_dispatcher.claimer import Claimer
from duetime_dispatcher.hinter import Hinter
from duetime_dispatcher.membership import Membership
from tests.support.desk import ALL_SHARDS, LANE
from tests.support.waiting import eventually


async def newcomer(desk, claimed_in_minutes):
    dues = [desk.store.now() + timedelta(minutes=minutes) for minutes in claimed_in_minutes]
    await submit.submit(desk.database, [desk.placed(run_at=due) for due in dues])
    await desk.sql("UPDATE duetime.jobs SET claimed = true")
    membership = Membership(desk.database, "new", None)
    membership.shards, membership.gained, membership.lanes = frozenset(ALL_SHARDS), set(ALL_SHARDS), {LANE: 1}
    hinter = Hinter(desk.database, membership, None)
    hinter.can_publish = lambda: True
    return Claimer(desk.database, membership, hinter), hinter.wheel


async def test_the_next_minute_is_reloaded_first_and_the_jobs_of_early_ticks_afterwards(desk):
    claimer, hints = await newcomer(desk, [0.5, 4, 19.9])

    await claimer.step()
    assert len(hints) == 1
    await claimer.reload_later_jobs()
    await claimer.reload_later_jobs()

    assert len(hints) == 3


async def test_later_jobs_leave_room_in_the_wheel_for_those_of_the_next_minute(desk, monkeypatch):
    claimer, hints = await newcomer(desk, [0.1, *(2 + n / 10 for n in range(60))])
    await claimer.step()
    monkeypatch.setattr(wheel, "CAPACITY", 50 * hints.bytes)
    monkeypatch.setattr(claims, "BATCH", 1)
    await claimer.reload_later_jobs()
    assert len(hints) == 35

    await desk.submit(delay=30)

    async def is_claimed():
        await claimer.step()
        return len(hints) == 36

    await eventually(is_claimed)
