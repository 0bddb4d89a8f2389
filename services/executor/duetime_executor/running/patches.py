"""Wraps three library functions through which a handler could outlast its attempt, or cancel other jobs.

The event loop has no hook for any of them. Outside a job they behave as always.
"""

import asyncio
from collections.abc import Callable
from functools import wraps
from typing import Any

import anyio.to_thread

from duetime_executor.running.event_loop import Loop
from duetime_executor.running.handed_off import handed_off

_gather, _all_tasks, _run_sync = asyncio.gather, asyncio.all_tasks, anyio.to_thread.run_sync


def install() -> None:
    """Call it before the app is imported, which may import these functions by name."""
    vars(asyncio).update(gather=_gather_in_attempt, all_tasks=_tasks_of_attempt)
    vars(anyio.to_thread).update(run_sync=_run_sync_in_attempt)


@wraps(_gather)
def _gather_in_attempt(*awaitables: Any, **options: Any) -> Any:
    gathering = _gather(*awaitables, **options)
    if awaitables and (attempt := handed_off.get()):
        if gathering.done():  # Awaiting it will not yield, so a callback would come too late.
            attempt.note_gather_ended(gathering)
        else:
            gathering.add_done_callback(attempt.note_gather_ended)
    return gathering


@wraps(_all_tasks)
def _tasks_of_attempt(loop: asyncio.AbstractEventLoop | None = None) -> set[asyncio.Task[Any]]:
    """Code that was written for a loop of its own often ends by cancelling or awaiting every task."""
    loop, attempt = loop or asyncio.get_running_loop(), handed_off.get()
    if attempt is None or not isinstance(loop, Loop):
        return _all_tasks(loop)
    return _all_tasks(loop) & {asyncio.current_task(loop), *(attempt.tasks or ())}


@wraps(_run_sync)
async def _run_sync_in_attempt(func: Callable[..., Any], *args: Any, **options: Any) -> Any:
    attempt = handed_off.get()
    if attempt is None or attempt.closed or not isinstance(loop := asyncio.get_running_loop(), Loop):
        return await _run_sync(func, *args, **options)
    mark, call = loop.mark_thread_work(attempt, func, args)
    try:
        return await _run_sync(call, **options)
    finally:
        mark.cancel()
