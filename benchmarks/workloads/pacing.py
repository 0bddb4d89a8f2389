"""Ways to space out calls."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable

PROGRESS_SECONDS = 30


async def sleep_until(instant: float) -> None:
    await asyncio.sleep(max(0, instant - time.time()))


async def paced(per_second: float, count: int | None = None) -> AsyncIterator[int]:
    """Count from 0 at a steady rate, catching up after a delay."""
    began = time.time()
    for index in itertools.count() if count is None else range(count):
        await sleep_until(began + index / per_second)
        yield index


async def together(count: int, task: Callable[[], Awaitable[None]]) -> None:
    """Run copies of a task. The first failure ends them all, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(count):
                group.create_task(task())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def in_batches(numbers: range, size: int, store: Callable[[range], Awaitable[object]]) -> None:
    """Store the numbers as fast as two callers can."""
    batches = (numbers[offset : offset + size] for offset in range(0, len(numbers), size))
    reported = time.monotonic()

    async def caller() -> None:
        nonlocal reported
        for batch in batches:
            await store(batch)
            if time.monotonic() - reported > PROGRESS_SECONDS:
                reported = time.monotonic()
                print(f"    loaded {batch.stop:,} of {numbers.stop:,}", flush=True)

    await together(2, caller)
