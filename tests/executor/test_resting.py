"""An idle executor's loops sleep for long, and wake for what they must not miss."""

import asyncio
import math
import time
from types import SimpleNamespace

import pytest

from duetime.errors import Unavailable
from duetime_core.db import notices
from duetime_core.jobs.starts import Start
from duetime_executor.leases import heartbeat
from duetime_executor.leases.held import HeldAttempt, Lease
from tests.support.desk import LANE
from tests.support.waiting import eventually

END_LISTENERS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
"""


async def test_each_job_that_starts_after_a_rest_is_held_to_its_timeout(desk, monkeypatch):
    monkeypatch.setattr(heartbeat, "_GUARD_RESTS", 3600)
    armed = [math.inf]

    def watchdog(deadline):
        return SimpleNamespace(update=lambda: armed.append(deadline()), cover=armed.append)

    monkeypatch.setattr(heartbeat, "Watchdog", watchdog)  # The real one would end the tests' process.
    unlogged = SimpleNamespace(note_start=lambda _: None, note_begun=None)
    lease = Lease(desk.database, Start(LANE, "me", 3600), unlogged)
    keeper = heartbeat.Heartbeat(SimpleNamespace(database_urls=[], lease=3600), "me", {1: lease}, print)
    keeper.start({})
    try:
        for _ in range(3):
            await asyncio.sleep(0.2)
            attempt = lease.running["job"] = HeldAttempt(SimpleNamespace(), time.monotonic() + 0.15)
            keeper.cover(lease)

            assert await eventually(lambda attempt=attempt: attempt.stop_reason) == "timed_out"
            assert armed[-1] < math.inf
            lease.running.clear()
            await eventually(lambda: armed[-1] == math.inf)
    finally:
        keeper.stop()


async def test_a_listener_sees_that_its_connection_has_ended_before_its_next_ping(desk, monkeypatch):
    monkeypatch.setattr(notices, "_PING_EVERY", 3600)
    alive = asyncio.Event()
    listening = asyncio.create_task(notices.Listener(desk.database, {notices.DUE: print}).run(alive.set))
    await alive.wait()

    await desk.sql(END_LISTENERS)

    with pytest.raises(Unavailable):
        await asyncio.wait_for(listening, 30)
