"""History is indexed apart for each sixth of the day, and reads of a schedule's runs see it as one."""

from datetime import timedelta
from uuid import UUID

import pytest

from duetime._wire import ids
from duetime._wire.filters import JobMatch
from duetime_core.db import pages
from duetime_core.jobs import reads as job_reads
from duetime_core.schedules import edits as schedule_edits
from duetime_core.schedules import reads as schedule_reads

RUNS = """
    INSERT INTO duetime.history (
        id, run_at, scheduled_for, created_at, finished_at, schedule_id, backoff_initial, backoff_max,
        fence, attempt, max_attempts, status, queue, urgency, type, owner, payload
    )
    SELECT id, at, at, at, at, $1, 1, 1, 1, 1, 1, status, 'default', 'normal', 'note', 'default', 'null'
    FROM unnest($2::uuid[], $3::timestamptz[], $4::text[]) AS run (id, at, status)
"""


async def with_history(desk):
    """A schedule, and its runs from the newest back. They ended in an order unrelated to their slots."""
    now = desk.store.now()
    await desk.sql("SELECT duetime.make_partitions(current_date - 4, current_date)")
    for _ in range(2):  # The first is a neighbour in the index.
        id = await desk.schedule("@yearly", paused=True)
        jobs = [ids.slot_id(id, now - timedelta(days=4, minutes=n)) for n in range(300)]
        ended = [now - timedelta(hours=n * 29 % 72 if n % 2 else 5) for n in range(300)]
        await desk.sql(RUNS, id, jobs, ended, ["done" if n % 7 else "cancelled" for n in range(300)])
    return id, jobs


async def test_runs_are_listed_by_slot_whenever_they_ended(desk):
    id, jobs = await with_history(desk)

    found, before = [], ids.LAST_ID
    while before:
        page = await schedule_reads.runs(desk.database, id, before, 40)
        found += [UUID(run.id) for run in page.items]
        before = page.next and UUID(page.next)

    assert found == jobs


@pytest.mark.parametrize("cap", [pages.CAP, 100])
async def test_a_filtered_list_misses_no_run_where_the_cap_cuts_one_part_short(desk, monkeypatch, cap):
    id, jobs = await with_history(desk)
    monkeypatch.setattr(pages, "CAP", cap)
    match = JobMatch(schedule_id=id, statuses=("cancelled",))

    found, before = [], ids.LAST_ID
    while before:
        page = await job_reads.search(desk.store, match, before, 10)
        found += [UUID(job.id) for job in page.items]
        before = page.next and UUID(page.next)

    assert found == jobs[::7]


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("hours_ago", [0, 4, 21, 50])
async def test_a_success_that_no_tick_has_seen_is_found_however_long_ago_it_was(desk, runs, hours_ago):
    id = await desk.schedule(f"at {desk.store.now() + timedelta(days=30)}", overlap="allow")
    for _ in range(runs):
        await schedule_edits.trigger(desk.store, id, None)
    *earlier, last = await desk.pull()
    await desk.finish(*earlier, kind="rejected")
    await desk.pass_time(minutes=100)
    [[last.id]] = await desk.sql("SELECT id FROM duetime.jobs")
    await desk.finish(last)
    await desk.pass_time(hours=hours_ago)

    [[finished_at]] = await desk.sql("SELECT finished_at FROM duetime.history")
    assert (await schedule_reads.get(desk.store, id, None)).last_success_at == finished_at
