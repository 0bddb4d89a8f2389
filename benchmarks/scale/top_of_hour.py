"""Hourly schedules, of which a third are due at minute 0 and the rest evenly through the hour."""

import math
import time
from collections import Counter

from benchmarks.harness.errors import RunFailed
from benchmarks.harness.results import Figures
from benchmarks.harness.starts import Starts
from benchmarks.scale.cloning import clone_hourly
from benchmarks.scale.creating import HOUR, STRIDE
from benchmarks.systems.duetime import DuetimeOnPostgres
from benchmarks.workloads.lead import Lead
from benchmarks.workloads.metering import cpu_per_job, metered
from benchmarks.workloads.pacing import sleep_until
from benchmarks.workloads.spikes import METER_AHEAD_SECONDS

PERCENT_ON_THE_HOUR = 33
CLONED_PER_SECOND = 33_000
RESTART_SECONDS = 15
# In service, dispatchers begin 20 minutes before the hour. Here they get what they need of that.
TICKED_PER_SECOND = 4000
UNFINISHED = """
    select count(*) from (
        select from duetime.jobs where queue = 'default' and urgency = 'normal' and run_at <= to_timestamp({})
        order by run_at desc, id desc limit 1
    ) as last
"""
UNMADE = "select count(*) from duetime.schedule_progress where next_slot <= to_timestamp({})"
# A job's `finished_at` is the start of the statement that stored its outcome.
STORED = """
    select count(*) as done, count(*) filter (where created_at > scheduled_for) as made_late,
           date_part('epoch', max(created_at) - min(created_at)) as making_s,
           date_part('epoch', max(finished_at) - min(scheduled_for)) as seconds
    from duetime.history where scheduled_for = to_timestamp($1::bigint) and status = 'done'
"""


def second_of(number: int) -> int:
    """The second of the hour at which a schedule is due. Neighbours on disk are due far apart."""
    return 0 if number * STRIDE % 100 < PERCENT_ON_THE_HOUR else 1 + number * STRIDE % (HOUR - 1)


async def top_of_hour(system: DuetimeOnPostgres, count: int) -> Figures:
    """`count` is the number of schedules. It is timed from minute 0 until the last of its outcomes is stored."""
    crowd = sum(second_of(number) == 0 for number in range(count))
    settle_seconds = system.settle_seconds(crowd) + crowd / TICKED_PER_SECOND
    guess_seconds = RESTART_SECONDS + count / CLONED_PER_SECOND
    lead = Lead(f"{system.name}: {count} cloned schedules", guess_seconds, settle_seconds)
    due = math.ceil(lead.due)
    await clone_hourly(system, count, lambda number: due + second_of(number))
    lead.loaded()
    lead_seconds = due - time.time()
    print(f"    {crowd:,} runs are due in {lead_seconds:.0f} s", flush=True)
    await sleep_until(due - METER_AHEAD_SECONDS)
    async with metered(system) as usage:
        await system.started(crowd)
    await _until_none(system, UNFINISHED, due, "the last outcome of minute 0 to be stored")
    # The runs that came due meanwhile must be accounted for too.
    last = math.ceil(time.time()) - due
    expected = {(number, due + second) for number in range(count) if (second := second_of(number)) <= last}
    await system.started(len(expected))
    await _until_none(system, UNMADE, due + last, "the last job to be made")
    await sleep_until(due + last)
    await _until_none(system, UNFINISHED, due + last, "the last outcome to be stored")
    starts = system.starts.read()
    verify(starts.due_between(0, due + last + 1), expected)
    stored = dict(await system.databases[0].fetchrow(STORED, due))
    if (done := stored.pop("done")) != crowd:
        raise RunFailed(f"history has {done:,} successes for {crowd:,} runs")
    speed = {
        "schedules": count,
        "lead_s": lead_seconds,
        "jobs": crowd,
        "jobs_per_s": crowd / stored["seconds"],
    }
    return speed | stored | starts.due_between(due, due + 1).lateness() | usage | cpu_per_job(usage, crowd)


async def _until_none(system: DuetimeOnPostgres, query: str, due_by: int, what: str) -> None:
    async def is_none() -> bool:
        return not await system.total(query.format(due_by))

    await system.until(is_none, what, every=1)


def verify(starts: Starts, expected: set[tuple[int, int]]) -> None:
    """Fail unless each of these schedules started exactly once for its slot, and nothing else did."""
    runs = Counter(zip(starts.numbers, starts.dues, strict=True))
    missing = len(expected - runs.keys())
    if (extra := len(starts.numbers) - (len(expected) - missing)) or missing:
        raise RunFailed(
            f"of {len(expected):,} slots {missing:,} never started, and {extra:,} starts were extra"
        )
