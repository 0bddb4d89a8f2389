"""The application that Duetime's executors run."""

import asyncio
import os

from benchmarks.drivers.recorder import record
from duetime import App, Job

JOB_SECONDS = float(os.environ["BENCH_JOB_SECONDS"])

app = App()


@app.handler("bench")
async def bench(job: Job) -> None:
    record(job.payload["order_id"], job.run_at.timestamp())
    if JOB_SECONDS:
        await asyncio.sleep(JOB_SECONDS)
