"""Ten million hourly schedules, watched for ten minutes."""

import asyncio
import math
import time
from collections import Counter

from benchmarks.harness.results import Figures
from benchmarks.harness.starts import Starts
from benchmarks.harness.usage import resident_mb
from benchmarks.scale.creating import HOUR, create_hourly, phase
from benchmarks.systems.duetime import DuetimeOnPostgres
from benchmarks.workloads.metering import cpu_per_job, metered
from benchmarks.workloads.pacing import sleep_until

FULL_SIZE = 10_000_000
FULL_SECONDS = 600
FIRST_SLOT_AFTER_SECONDS = 10
# A slot with no start this long after the window, and no record of a skip, is unaccounted for.
STRAGGLER_SECONDS = (2, 10, 60)
SCHEDULE_BYTES = """
    select pg_total_relation_size('duetime.schedules') + pg_total_relation_size('duetime.schedule_progress')
"""
HISTORY_BYTES = "select sum(pg_total_relation_size(relid)) from pg_partition_tree('duetime.history')"


async def hourly(system: DuetimeOnPostgres, count: int) -> Figures:
    created = await create_hourly(system, count, FIRST_SLOT_AFTER_SECONDS)
    first = math.ceil(time.time() + FIRST_SLOT_AFTER_SECONDS)
    window = range(first, first + max(10, FULL_SECONDS * min(count, FULL_SIZE) // FULL_SIZE))
    await sleep_until(window.start)
    async with metered(system) as usage:
        memory = await _watch(system, window)
    starts, slots = await _account(system, count, window)
    rate = {"seconds": len(window), "jobs_per_s": len(starts.numbers) / len(window)}
    costs = usage | cpu_per_job(usage, len(starts.numbers)) | memory | await _disk(system, count)
    return created | rate | starts.lateness() | slots | costs


async def _watch(system: DuetimeOnPostgres, window: range) -> Figures:
    """The services' memory after each tenth of the window."""
    memory: Figures = {}
    for tenth in range(1, 11):
        await sleep_until(window.start + len(window) * tenth / 10)
        services = {name: system.groups()[name] for name in ("api", "dispatcher", "executors")}
        resident = resident_mb(services, peak=False)
        memory |= {f"mb_at_tenth_{tenth}.{name}": mb for name, mb in resident.items()}
        print(
            f"    {tenth}/10: " + ", ".join(f"{name} {mb:.0f} MB" for name, mb in resident.items()),
            flush=True,
        )
    return memory


async def _account(system: DuetimeOnPostgres, count: int, window: range) -> tuple[Starts, Figures]:
    """Compare the window's starts with the slots that its schedules must have had."""
    slot_of_phase = {second % HOUR: second for second in window}
    expected = {
        (number, slot_of_phase[phase(residue)])
        for residue in range(HOUR)
        if phase(residue) in slot_of_phase
        for number in range(residue, count, HOUR)
    }
    skips = f"""
        select schedules.name from duetime.skips join duetime.schedules on id = schedule_id
        where first_slot < to_timestamp({window.stop}) and last_slot >= to_timestamp({window.start})
    """
    for seconds in STRAGGLER_SECONDS:
        await asyncio.sleep(seconds)
        starts = system.starts.read().due_between(window.start, window.stop)
        runs = Counter(zip(starts.numbers, starts.dues, strict=True))
        skipped = {row["name"] for database in system.databases for row in await database.fetch(skips)}
        missing = expected - runs.keys()
        unaccounted = sum(f"customer-{number}" not in skipped for number, _ in missing)
        if not unaccounted:
            break
    return starts, {
        "slots": len(expected),
        "skipped": len(missing) - unaccounted,
        "unaccounted": unaccounted,
        "extra": len(starts.numbers) - (len(expected) - len(missing)),
    }


async def _disk(system: DuetimeOnPostgres, count: int) -> Figures:
    runs = await system.total("select count(*) from duetime.history")
    return {
        "bytes_per_schedule": await system.total(SCHEDULE_BYTES) / count,
        "bytes_per_run": await system.total(HISTORY_BYTES) / runs,
    }
