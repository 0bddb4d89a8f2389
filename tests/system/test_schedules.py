"""Schedules through real processes, with Kafka and without."""

import asyncio
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from tests.support.waiting import eventually


async def test_every_second_keeps_time_and_a_long_run_is_never_overlapped(duetime):
    await duetime.start(dispatchers=2)
    quick = await duetime.schedule("every 1s", misfire="run_all")
    slow = await duetime.schedule("every 1s", "sleep", 1.4)

    await eventually(lambda: len(duetime.journal(schedule_id=slow["id"])) >= 3)

    starts = duetime.journal(schedule_id=quick["id"])
    assert [round(start["run_at"] - starts[0]["run_at"], 6) for start in starts] == list(range(len(starts)))
    assert len(starts) >= 3
    assert all(start["at"] >= start["run_at"] for start in starts)
    ends, starts = (duetime.journal(event, schedule_id=slow["id"]) for event in ("end", "start"))
    assert all(end["at"] < start["run_at"] for end, start in zip(ends, starts[1:], strict=False))
    assert "overlap" in {run["reason"] for run in await duetime.all(f"/schedules/{slow['id']}/runs")}


@pytest.mark.long
async def test_twenty_thousand_schedules_run_once_each_although_a_dispatcher_dies_in_mid_batch(duetime):
    await asyncio.gather(duetime.api(), duetime.executor("--concurrency", 500))
    in_an_hour = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    batch = {"schedules": [{"spec": "every 1 day", "start_at": in_an_hour, "job": {"type": "note"}}] * 10_000}
    ids = [
        r["id"] for _ in range(2) for r in (await duetime.call("POST", "/schedules/batch", batch))["results"]
    ]
    # Each dispatcher's batch stops here, with its schedules locked and its jobs not yet committed.
    gate = await asyncpg.connect(duetime.database_urls[0])
    await gate.execute(WAIT_AT_GATE)
    await asyncio.gather(*(duetime.dispatcher() for _ in range(3)))
    await gate.execute(AN_HOUR_PASSES)

    async def all_three_wait():
        return len(await duetime.sql("SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")) == 3

    await eventually(all_three_wait)
    duetime.alive("dispatcher")[0].kill()
    await gate.close()

    async def all_are_done():
        return (await duetime.sql("SELECT count(*) FROM duetime.history"))[0][0] >= 20_000

    await eventually(all_are_done, 120, interval=0.3)
    await duetime.drained()
    starts = duetime.journal()
    assert sorted(start["schedule_id"] for start in starts) == sorted(ids)
    assert len({start["scheduled_for"] for start in starts}) == 1


WAIT_AT_GATE = """
    CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
    CREATE TRIGGER gate AFTER INSERT ON duetime.jobs EXECUTE FUNCTION wait_at_gate();
    SELECT pg_advisory_lock(1);
"""
AN_HOUR_PASSES = """
    UPDATE duetime.schedules SET start_at = start_at - interval '1h';
    UPDATE duetime.schedule_progress SET next_slot = next_slot - interval '1h', wake_at = wake_at - interval '1h';
"""
