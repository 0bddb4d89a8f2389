"""The ticker's pace."""

from types import SimpleNamespace

import pytest

from duetime._wire.ids import SHARDS
from duetime_core.db.notices import Notifier
from duetime_dispatcher import ticker


@pytest.mark.parametrize(
    ("behind", "wait"),
    [(3, ticker.POLL_IN_A_HURRY), (1, ticker.POLL)],
)
async def test_it_hurries_only_while_a_schedule_owes_more_slots(desk, monkeypatch, behind, wait):
    monkeypatch.setattr(ticker, "_HURRY_FOR", 3600)
    await desk.schedule("every 1d", misfire="run_all", overlap="allow")
    await desk.pass_time(days=behind)
    membership = SimpleNamespace(shards=set(range(SHARDS)))
    ticking = ticker.Ticker(desk.database, membership, Notifier(desk.database), None)

    assert await ticking.step() == wait
    assert len(await desk.sql("SELECT FROM duetime.jobs")) == 1

    monkeypatch.setattr(ticking, "_hurry_until", 0)
    await desk.pass_time(seconds=1)  # It is ticked again, but its job has not started.
    assert await ticking.step() == ticker.POLL
