"""The job types that come with every executor."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from duetime.app import Call
from duetime.job import Job
from duetime_executor.settings import ExecutorSettings


async def echo(job: Job[Any]) -> Any:
    return job.payload


@asynccontextmanager
async def handlers(settings: ExecutorSettings) -> AsyncIterator[dict[str, Call]]:
    """Those that the settings turn on."""
    yield {"duetime.echo": echo}
