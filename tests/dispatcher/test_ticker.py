"""The ticker's pace."""

from types import SimpleNamespace

import pytest

from duetime._wire.ids import SHARDS
from duetime_core.db.notices import Notifier
from duetime_dispatcher import ticker


@pytest.mark.parametrize(
    ("misfire", "behind", "wait"),
    [("run_all", 3, ticker.POLL_IN_A_HURRY), ("run_all", 1, ticker.POLL), ("run_once", 3, ticker.POLL)],
)
async def test_it_hurries_only_while_a_schedule_owes_more_slots(desk, monkeypatch, misfire, behind, wait):
    monkeypatch.setattr(ticker, "_HURRY_FOR", 3600)
    await desk.schedule("every 1d", misfire=misfire, overlap="allow")
    await desk.pass_time(days=behind)
    membership = SimpleNamespace(shards=set(range(SHARDS)))
    ticking = ticker.Ticker(desk.database, membership, Notifier(desk.database), None)

    assert await ticking.step() == wait
    assert len(await desk.sql("SELECT FROM duetime.jobs")) == 1

    monkeypatch.setattr(ticking, "_hurry_until", 0)
    assert await ticking.step() == ticker.POLL
