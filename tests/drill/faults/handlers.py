"""Handlers that misbehave: `handler-*` on their first call, and `bad-job-*` on every call."""

import time
from functools import partial

from tests.drill.faults.catalogue import SIDE, WORK, fault
from tests.drill.nodes import children_of
from tests.drill.terms import LEASE
from tests.support.waiting import eventually


async def misbehave(type, stage, random, begin, *, fatal=True, **details):
    """It lasts until a worker has ended, or else until the job is done."""
    job = stage.producer.job(type, time.time() // 1, bad=True, **details)

    def workers():
        return {pid for node in stage.all("executor") for pid in children_of(node.pid)}

    before = workers()
    begin()
    ids = await stage.producer.submit([job])
    if fatal:
        await _called(stage, job)
        await eventually(lambda: before - workers(), 120, interval=0.05)
    else:
        await stage.finished(ids)


fault("handler-blocks-loop", WORK)(
    partial(misbehave, "block_the_loop", fatal=False, blocks=True, seconds=LEASE + 1)
)
fault("handler-holds-gil", WORK)(partial(misbehave, "hold_the_gil"))
fault("handler-ignores-cancel", WORK)(partial(misbehave, "ignore_cancellation", options={"timeout": 0.2}))
fault("handler-exits", WORK)(partial(misbehave, "exit_the_process"))


@fault("handler-unstorable", SIDE)
async def return_and_raise_the_unstorable(stage, random, begin):
    types = ("return_the_unstorable", "raise_the_unstorable")
    begin()
    jobs = [stage.producer.job(type, bad=True, which=which) for type in types for which in range(6)]
    await stage.finished(await stage.producer.submit(jobs))


async def run_bad_job(type, stage, random, begin, **options):
    """It misbehaves on every call until it is dead. Healthy jobs are due with it, to share its process."""
    producer, due = stage.producer, time.time() // 1 + 2
    jobs = [producer.job(type, due, seconds=2) for type in ("work", "work_in_thread") * 6]
    jobs.append(producer.job(type, due, bad=True, doomed=True, options=options))
    begin()
    await stage.finished(await producer.submit(jobs))


fault("bad-job-kills-process", WORK)(partial(run_bad_job, "kill_the_process", max_attempts=3))
fault("bad-job-holds-gil", WORK)(partial(run_bad_job, "match_for_ever", max_attempts=2, timeout=0.5))
fault("bad-job-ignores-timeout", WORK)(partial(run_bad_job, "sleep_for_ever", max_attempts=2, timeout=0.5))


@fault("bad-job-ignores-interrupt", WORK)
async def ignore_an_interrupt(stage, random, begin):
    job = stage.producer.job("sleep_for_ever", bad=True)
    begin()
    [id] = await stage.producer.submit([job])
    await _called(stage, job)
    await stage.producer.interrupt(id)
    await stage.finished([id])


async def _called(stage, job):
    await eventually((stage.folder / "misbehaved" / str(job[1].serial)).exists, 120, interval=0.05)
