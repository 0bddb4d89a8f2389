"""Executors watch in shifts, and no job depends on the one whose shift it is."""

import asyncio
import signal

import asyncpg
import pytest

from duetime import aenqueue
from tests.support.waiting import eventually

pytestmark = pytest.mark.long


async def test_jobs_start_whichever_peers_are_full_frozen_or_dead_and_with_no_dispatcher(duetime):
    await duetime.api()
    fleet = await asyncio.gather(*(duetime.executor("--concurrency", 1) for _ in range(3)))
    await duetime.settled()
    await duetime.submit_many([{"type": "gate", "payload": "open"}] * 3)
    await eventually(lambda: len({call["pid"] for call in duetime.journal()}) == 3)
    frozen, dead, healthy = fleet
    duetime.open_gate(f"open-{healthy.worker_pid}")
    await duetime.reaches(await duetime.submit(), "done")

    duetime.open_gate("open")
    await duetime.drained()

    async def all_take_shifts():
        return (
            len(await duetime.sql("SELECT FROM duetime.processes WHERE details -> 'was_full' = 'false'")) == 3
        )

    await eventually(all_take_shifts)
    application = await asyncpg.connect(duetime.database_urls[0])
    frozen.signal(signal.SIGSTOP)
    dead.kill()
    try:
        for options in [{"expires_after": 2.5}, {}] * 3:
            async with application.transaction():
                job = await aenqueue(application, "note", owner="default", **options)
            [call] = await duetime.starts({"id": str(job.id)})
            assert call["pid"] == healthy.worker_pid
    finally:
        frozen.signal(signal.SIGCONT)
        await application.close()
