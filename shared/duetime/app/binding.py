"""Makes an app's handlers ready to run: within its lifespan and middleware, and in threads where need be."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from duetime._calling import dead_hooks, django_connections
from duetime._calling.threads import Threads
from duetime._wire.payloads import decoder
from duetime.app.registry import (
    App,
    AsyncHandler,
    ThreadCall,
    ThreadMiddleware,
    handlers_of,
    is_async_function,
    nestings_of,
)
from duetime.job import Job

_THREADS = 100


class Bound(NamedTuple):
    """A handler, ready to run."""

    decode: Callable[[str], Any]
    """From the stored JSON to the payload. Raises `PermanentError` if it does not fit."""
    call: AsyncHandler
    threaded: bool
    """Whether it is a plain `def`, and so needs a thread."""
    isolated: bool = False
    max_memory: int | None = None


@contextlib.asynccontextmanager
async def running(
    app: App, threads: Threads | None = None, built_in: dict[str, AsyncHandler] | None = None
) -> AsyncIterator[dict[str, Bound]]:
    """Opens the app's lifespan, and gives its handlers by type. It closes `threads` on the way out."""
    threads = threads or Threads(_THREADS)
    handlers = {
        type: _bind([app], threads, decoder(type, function), function, is_async_function(function))
        for type, function in (built_in or {}).items()
    }
    nestings: dict[str, Sequence[App]] = dict.fromkeys(handlers, (app,))
    for type, (handler, nesting) in handlers_of(app).items():
        bound = _bind(nesting, threads, handler.decoder(), handler.call, handler.is_async)
        handlers[type] = bound._replace(isolated=handler.isolated, max_memory=handler.max_memory)
        nestings[type] = nesting
    for type, nesting in nestings.items():
        if hook := _bind_dead_hook(nesting, threads):
            handlers[dead_hooks.ON_DEAD + type] = hook
    async with contextlib.AsyncExitStack() as stack:
        for *_, each in nestings_of(app):
            lifespan: Callable[..., Any] | None = each._lifespan
            if lifespan:
                if inspect.isasyncgenfunction(lifespan):
                    lifespan = contextlib.asynccontextmanager(lifespan)
                await stack.enter_async_context(
                    lifespan(each) if inspect.signature(lifespan).parameters else lifespan()
                )
        stack.callback(threads.close)
        yield handlers


def _bind_dead_hook(nesting: Sequence[App], threads: Threads) -> Bound | None:
    """The hook of the innermost app that has one."""
    if not (hook := nesting[-1]._on_dead):
        return _bind_dead_hook(nesting[:-1], threads) if len(nesting) > 1 else None
    return _bind(
        nesting, threads, dead_hooks.read_dead_job, lambda job: hook(job.payload), is_async_function(hook)
    )


def _bind(
    nesting: Sequence[App], threads: Threads, decode: Callable[[str], Any], call: ThreadCall, is_async: bool
) -> Bound:
    if not is_async:
        for in_thread in reversed([each for app in nesting for each in app._thread_middleware]):
            call = partial(_call_wrapped, in_thread, call)
        call = partial(_call_in_thread, threads, partial(django_connections.call, call))
    for wrapper in reversed([each for app in nesting for each in app._middleware]):
        call = partial(_call_wrapped, wrapper, call)
    return Bound(decode, call, threaded=not is_async)


def _call_wrapped(wrapper: ThreadMiddleware, inner: ThreadCall, job: Job[Any]) -> Any:
    return wrapper(job, inner)


async def _call_in_thread(threads: Threads, function: ThreadCall, job: Job[Any]) -> Any:
    result = await threads.call(function, job)
    if result is not None and inspect.isawaitable(result):  # An async def behind a plain decorator.
        return await result
    return result
