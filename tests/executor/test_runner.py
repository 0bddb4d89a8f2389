"""The runner treats alike rows of a start together, and each job still gets what is its own."""

import asyncio
import contextvars
from collections import Counter
from types import SimpleNamespace

import pytest

from duetime import App
from duetime.app import running
from duetime_core.db.bookmark import Bookmark
from duetime_core.jobs import starts
from duetime_executor import metrics
from duetime_executor.leases.held import Lease
from duetime_executor.running.calling import HandlerCaller
from duetime_executor.running.runner import Runner
from tests.support.desk import LANE
from tests.support.waiting import eventually


async def test_a_mixed_start_runs_and_counts_every_job_in_a_task_from_the_apps_factory(desk):
    app, outcomes, seen, made = App(), [], {}, set()

    @app.handler("a")
    @app.handler("b")
    async def note(job):
        seen[job.id] = (job.type, job.run_at.year, job.key, job.payload, asyncio.current_task() in made)

    def factory(loop, coroutine, **options):
        made.add(task := asyncio.Task(coroutine, loop=loop, **options))
        return task

    wanted = {}
    for n, (type, year) in enumerate([("a", 2020)] * 3 + [("b", 2020), ("unknown", 2020), ("a", 2021)]):
        id = await desk.submit(type=type, run_at=f"{year}-06-01T00:00:00Z", key=f"k{n}", payload=n)
        if type != "unknown":
            wanted[str(id)] = (type, year, f"k{n}", n, True)
    await desk.sql("UPDATE duetime.jobs SET created_at = run_at")  # So that the first three are alike.
    unlogged = SimpleNamespace(note_start=lambda _: None, note_begun=lambda _: None)
    lease = Lease(desk.database, starts.Start(LANE, "a", 30), unlogged)
    rows = await starts.start_overdue(desk.database, lease.start, Bookmark(), desk.store.now(), 10)
    heartbeat = SimpleNamespace(may_run=lambda _: True, cover=lambda _: None)
    loop, counted = asyncio.get_running_loop(), metrics.lateness.counts()[-1]
    async with running(app) as handlers:
        runner = Runner(handlers, 10, 10, heartbeat, HandlerCaller(), SimpleNamespace(waiting_suspects=0))
        loop.set_task_factory(factory)
        try:
            await runner.launch(lease, rows, outcomes.append)
        finally:
            loop.set_task_factory(None)
        await eventually(lambda: len(outcomes) == 6)

    assert seen == wanted
    assert Counter(outcome.kind for outcome in outcomes) == {"done": 5, "unknown_type": 1}
    assert metrics.lateness.counts()[-1] - counted == 5


async def test_a_factory_that_runs_tasks_at_once_finds_the_job_watched_and_loses_no_outcome(desk):
    app, events, outcomes = App(), [], []

    @app.handler("a")
    async def note(job):
        events.append("called")

    def eager(loop, coroutine, **options):
        """As `asyncio.eager_task_factory` of Python 3.12 does with a handler that never waits."""
        with pytest.raises(StopIteration):
            contextvars.copy_context().run(coroutine.send, None)
        return asyncio.Task(asyncio.sleep(0), loop=loop)

    await desk.submit(type="a", run_at="2020-06-01T00:00:00Z")
    unlogged = SimpleNamespace(note_start=lambda _: None, note_begun=lambda _: None)
    lease = Lease(desk.database, starts.Start(LANE, "a", 30), unlogged)
    rows = await starts.start_overdue(desk.database, lease.start, Bookmark(), desk.store.now(), 10)
    heartbeat = SimpleNamespace(may_run=lambda _: True, cover=lambda _: events.append("watched"))
    loop = asyncio.get_running_loop()
    async with running(app) as handlers:
        runner = Runner(handlers, 10, 10, heartbeat, HandlerCaller(), SimpleNamespace(waiting_suspects=0))
        loop.set_task_factory(eager)
        try:
            await runner.launch(lease, rows, outcomes.append)
        finally:
            loop.set_task_factory(None)

    assert events == ["watched", "called"]
    assert [outcome.kind for outcome in outcomes] == ["done"]
    assert runner.running() == 0
