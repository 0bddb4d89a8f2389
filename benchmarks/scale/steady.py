"""What a scheduled run costs once its schedule has a history: ten million hourly schedules, in miniature.

The rate of runs is the full one, so fewer schedules have a shorter period. Checkpoints and vacuums come as many times
in a period as they do at the full size. Each run therefore bears the same share of the full-page images in the log.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg

from benchmarks.harness.errors import RunFailed
from benchmarks.harness.results import Figures
from benchmarks.scale.creating import HOUR
from benchmarks.systems.duetime import DuetimeOnPostgres, rfc3339
from benchmarks.workloads.metering import WAL_POSITION, cpu_per_job, metered
from benchmarks.workloads.pacing import in_batches, sleep_until
from benchmarks.workloads.spikes import SCHEDULE_BATCH

FULL_SIZE = 10_000_000
RATE = FULL_SIZE / HOUR
SIZE = round(12 * RATE)
SHORTEST_PERIOD = 4
# Slots are on whole seconds. This long before one, the work for the last is done.
QUIET = 0.25
# The hours of today at which earlier runs ended, counted on from now and round the clock. With the two runs of the
# warm-up, a schedule then has twelve today and two in the last few hours, as on average at the full size.
EARLIER_RUNS = range(7, 17)
GOLDEN_SECTION = (math.sqrt(5) - 1) / 2

# Postgres begins a checkpoint after this many seconds, or sooner after this many bytes of log.
CHECKPOINT_LIMITS = """
    select extract(epoch from current_setting('checkpoint_timeout')::interval)::float8,
           pg_size_bytes(current_setting('max_wal_size'))
           / (1 + current_setting('checkpoint_completion_target')::float8)
"""
# In periods. At the full size, autovacuum takes up progress when a tenth of it is dead, at its next round. It takes up
# the jobs every minute, when one is dead for every three alive. Here, half a period's jobs are alive.
VACUUM_EVERY = {"duetime.schedule_progress": 1 / 9, "duetime.jobs": 1 / 6}

TODAY = "'duetime.history_' || to_char(now() at time zone 'UTC', 'YYYYMMDD')"
EARLIER_RUN = """
    insert into duetime.history (
        id, run_at, scheduled_for, created_at, started_at, first_started_at, finished_at, backoff_initial, backoff_max,
        schedule_id, fence, attempt, max_attempts, status, queue, urgency, type, owner, executor, payload
    )
    select (lpad(to_hex((extract(epoch from slot) * 1000)::bigint), 12, '0') || right(md5(id::text), 20))::uuid,
           slot, slot, slot, slot, slot,
           date_trunc('day', now(), 'UTC') + (extract(hour from slot at time zone 'UTC') + 0.5) * interval '1h',
           backoff_initial, backoff_max, id, 1, 1, max_attempts, 'done', queue, urgency, type, owner, 'earlier', payload
    from duetime.schedules, cast(now() - (48 - $1::integer) * interval '1h' as timestamptz) as slot
"""


async def steady(system: DuetimeOnPostgres, count: int) -> Figures:
    period = max(2 * round(count / RATE / 2), SHORTEST_PERIOD)
    first = math.ceil(time.time()) + period  # Most of the loading is done by then.

    async def create(numbers: range) -> None:
        slots = (first + _phase(number, period) for number in numbers)
        timings = (b'"spec":"every %ds","start_at":"%b"' % (period, rfc3339(slot)) for slot in slots)
        await system.create_schedules(numbers, timings)

    await in_batches(range(count), SCHEDULE_BATCH, create)
    await _add_history(system.databases[0])
    # By then each schedule has seen one of its own runs end. Jobs are made half a period ahead.
    start = max(first + 3 * period // 2, math.ceil(time.time()) + period // 2)
    window = range(start, start + period // 2)
    await sleep_until(start - len(window) - QUIET)
    async with _upkeep(system.urls[0], period, count) as checkpoints:
        await sleep_until(window.start - QUIET)
        async with metered(system) as usage:
            before = len(checkpoints)
            await sleep_until(window.stop - QUIET)
        figures = {"period": period, "checkpoints": len(checkpoints) - before}
    phases = {(slot - first) % period: slot for slot in window}
    slots = Counter((n, phases[phase]) for n in range(count) if (phase := _phase(n, period)) in phases)
    await asyncio.sleep(1)
    starts = system.starts.read().due_between(window.start, window.stop)
    if (runs := Counter(zip(starts.numbers, starts.dues, strict=True))) != slots:
        raise RunFailed(
            f"of {len(slots):,} slots {(slots - runs).total():,} had no start within a second of the window's end, "
            f"and {(runs - slots).total():,} starts were extra"
        )
    figures |= {"slots": len(slots), "wal_per_job": usage["wal_bytes"] / len(slots)}
    return figures | starts.lateness() | usage | cpu_per_job(usage, len(slots))


def _phase(number: int, period: int) -> int:
    """As with real customers, rows that lie together on disk are due far apart."""
    return int(number * GOLDEN_SECTION % 1 * period)


async def _add_history(db: asyncpg.Connection) -> None:
    await db.execute("select duetime.make_partitions(current_date - 7, current_date)")
    today = await db.fetchval(f"select {TODAY}")
    for table in (today, *VACUUM_EVERY):
        await db.execute(f"alter table {table} set (autovacuum_enabled = off)")
    for hours in EARLIER_RUNS:
        await db.execute(EARLIER_RUN, hours)
    await db.execute(f"vacuum analyze {today}, duetime.schedules, duetime.schedule_progress")


@asynccontextmanager
async def _upkeep(url: str, period: int, count: int) -> AsyncIterator[list[float]]:
    """Does the work of Postgres's timers at the miniature's pace. Yields the times of the checkpoints so far."""
    checkpoints: list[float] = []

    async def checkpoint(db: asyncpg.Connection) -> None:
        seconds, log = await db.fetchrow(CHECKPOINT_LIMITS)
        while True:
            checkpoints.append(time.monotonic())
            next_at = checkpoints[-1] + seconds * period / HOUR
            next_position = await db.fetchval(WAL_POSITION) + log * count / FULL_SIZE
            await db.execute("checkpoint")
            while time.monotonic() < next_at and await db.fetchval(WAL_POSITION) < next_position:
                await asyncio.sleep(0.02)

    async def vacuum(db: asyncpg.Connection, table: str) -> None:
        while True:
            next_at = time.time() + VACUUM_EVERY[table] * period
            await db.execute(f"vacuum {table}")
            await sleep_until(next_at)

    first, *others = connections = [await asyncpg.connect(url) for _ in range(1 + len(VACUUM_EVERY))]
    try:
        async with asyncio.TaskGroup() as group:
            tasks = list(map(group.create_task, [checkpoint(first), *map(vacuum, others, VACUUM_EVERY)]))
            yield checkpoints
            for task in tasks:
                task.cancel()
    finally:
        for connection in connections:
            connection.terminate()
