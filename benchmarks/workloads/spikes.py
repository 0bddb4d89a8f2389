"""Many jobs due in one instant, timed from that instant until the last outcome is stored."""

import math

from benchmarks.harness.errors import RunFailed
from benchmarks.harness.results import Figures
from benchmarks.systems.base import Batch, System
from benchmarks.systems.duetime import RETRIES_LATE, DuetimeOnPostgres, rfc3339
from benchmarks.workloads.lead import Lead
from benchmarks.workloads.metering import cpu_per_job, metered
from benchmarks.workloads.pacing import in_batches, sleep_until

# Reading the meters takes a moment, which must not fall inside the spike.
METER_AHEAD_SECONDS = 0.2
SCHEDULE_BATCH = 1000
SCHEDULES_CREATED_PER_SECOND = 8000
SCHEDULES_TICKED_PER_SECOND = 6000


async def spike(system: System, count: int) -> Figures:
    count = min(count, system.longest_backlog)
    lead = Lead(f"{system.name}: {count} jobs", count / system.load_rate, system.settle_seconds(count))
    await in_batches(
        range(count),
        system.load_batch,
        lambda numbers: system.submit(Batch(numbers.start, [lead.due] * len(numbers))),
    )
    await system.loaded(count, lead.due)
    lead.loaded()
    return await drain(system, count, lead.due)


async def failing_spike(system: DuetimeOnPostgres, count: int) -> Figures:
    """Each job makes one attempt, which fails. The outcome that is stored is its retry."""
    retries = f"select count(*) from duetime.jobs where {RETRIES_LATE}"
    before = await system.total(retries)
    figures = await spike(system, count)
    if (stored := await system.total(retries) - before) != count:
        raise RunFailed(f"{count:,} attempts failed, and {stored:,} retries are stored")
    return figures


async def schedule_spike(system: DuetimeOnPostgres, count: int) -> Figures:
    """Hourly schedules that share their first slot. Unlike cron, that need not wait for a whole minute."""
    lead = schedule_lead(system, count)
    due = math.ceil(lead.due)
    timing = b'"spec":"every 1 hour","start_at":"%b"' % rfc3339(due)
    await in_batches(
        range(count),
        SCHEDULE_BATCH,
        lambda numbers: system.create_schedules(numbers, [timing] * len(numbers)),
    )
    lead.loaded()
    return await drain(system, count, due)


def schedule_lead(system: System, count: int) -> Lead:
    # The ticker normally has a minute or more in which to make the jobs. It is given what it needs of that.
    settle_seconds = system.settle_seconds(count) + min(count / SCHEDULES_TICKED_PER_SECOND, 60)
    return Lead(f"{system.name}: {count} schedules", count / SCHEDULES_CREATED_PER_SECOND, settle_seconds)


async def drain(system: System, count: int, due: float) -> Figures:
    await sleep_until(due - METER_AHEAD_SECONDS)
    async with metered(system) as usage:
        seconds = await system.drained(count) - due
    starts = system.starts.read()
    starts.verify(count)
    speed = {"jobs": count, "seconds": seconds, "jobs_per_s": count / seconds}
    return speed | starts.lateness() | usage | cpu_per_job(usage, count)
