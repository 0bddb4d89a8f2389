"""A dispatcher that gains shards takes over the hints of the jobs that were claimed there."""

from datetime import timedelta

from duetime_core.jobs import submit
from duetime_dispatcher.claimer import Claimer
from duetime_dispatcher.hinter import Hinter
from duetime_dispatcher.membership import Membership
from tests.support.desk import ALL_SHARDS, LANE


async def test_the_next_minute_is_reloaded_first_and_the_jobs_of_early_ticks_afterwards(desk, monkeypatch):
    dues = [desk.store.now() + timedelta(minutes=minutes) for minutes in (0.5, 4, 19.9)]
    await submit.submit(desk.database, [desk.placed(run_at=due) for due in dues])
    await desk.sql("UPDATE duetime.jobs SET claimed = true")
    membership = Membership(desk.database, "new", None)
    membership.shards, membership.gained, membership.lanes = frozenset(ALL_SHARDS), set(ALL_SHARDS), {LANE: 1}
    hinter = Hinter(desk.database, membership, None)
    monkeypatch.setattr(hinter, "can_publish", lambda: True)
    claimer = Claimer(desk.database, membership, hinter)

    await claimer.step()
    assert len(hinter.wheel) == 1
    await claimer.reload_later_jobs()
    await claimer.reload_later_jobs()

    assert len(hinter.wheel) == 3
