"""The application that Duetime's executors run. The run's `Fleet` names the handler of its jobs.

Earlier revisions import it too, so it registers only what the run needs.
"""

import asyncio
import os
import re
import signal
import threading
import time

from benchmarks.drivers.fleet import FLEET, compute
from benchmarks.drivers.payload import FAILS_ONE_IN
from benchmarks.drivers.recorder import record, record_now, recorder_for_threads
from duetime import App, Job

JOB_SECONDS = FLEET.job_seconds

app = App()


async def plain(job: Job) -> None:
    record(job.payload["order_id"], job.run_at.timestamp())
    if JOB_SECONDS:
        await asyncio.sleep(JOB_SECONDS)


def threaded(job: Job) -> None:
    record_in_thread(job.payload["order_id"], job.run_at.timestamp())


async def failing(job: Job) -> None:
    record(job.payload["order_id"], job.run_at.timestamp())
    raise ValueError(f"Order {job.payload['order_id']} has no address.")


async def flaky(job: Job) -> None:
    record(job.payload["order_id"], job.run_at.timestamp())
    if job.attempt == 1 and job.payload["order_id"] % FAILS_ONE_IN == 0:
        raise ValueError(f"Order {job.payload['order_id']} is locked.")


async def timed(job: Job) -> None:
    began = time.time()
    if JOB_SECONDS:
        await asyncio.sleep(JOB_SECONDS)
    record(job.payload["order_id"], began)


def computing(job: Job) -> None:
    began = time.time()
    compute()
    record_now(job.payload["order_id"], began)


def unbuffered(job: Job) -> None:
    record_now(job.payload["order_id"], job.run_at.timestamp())


async def healthy(job: Job) -> None:
    await asyncio.sleep(job.payload)


def crash(job: Job) -> None:
    time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGKILL)


def hold_lock(job: Job) -> None:
    re.match(r"(a+)+$", "a" * 64 + "b")


def ignore_timeout(job: Job) -> None:
    threading.Event().wait()


match FLEET.handler:
    case "plain":
        app.handler("bench")(plain)
    case "threaded":
        record_in_thread = recorder_for_threads()
        app.handler("bench")(threaded)
    case "failing":
        app.handler("bench")(failing)
    case "flaky":
        app.handler("bench")(flaky)
    case "with_then":
        app.handler("bench")(plain)
        app.handler("bench.then")(plain)
    case "timed":
        app.handler("bench")(timed)
        app.handler("held")(healthy)
    case "computing":
        app.handler("bench")(computing)
    case "isolated":
        app.handler("bench", isolated=True)(unbuffered)
    case "troubled":
        app.handler("bench")(unbuffered)
        for handler in (healthy, crash, hold_lock, ignore_timeout):
            app.handler(handler.__name__)(handler)
