"""An application's handlers, and what goes around them."""

import asyncio
import contextlib
import contextvars
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Executor
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from duetime.errors import Invalid
from duetime.job import Job
from duetime.model import fields
from duetime.payloads import decoder

Call = Callable[[Job[Any]], Awaitable[Any]]
Middleware = Callable[[Job[Any], Call], Awaitable[Any]]
Around = AbstractAsyncContextManager[Any] | AsyncIterator[Any]
Lifespan = Callable[["App"], Around] | Callable[[], Around]

Function = TypeVar("Function", bound=Callable[..., Any])
Wrapper = TypeVar("Wrapper", bound=Middleware)


class Bound(NamedTuple):
    """A handler, ready to run."""

    decode: Callable[[str], Any]
    """From the stored JSON to the payload. Raises `PermanentError` if it does not fit."""
    call: Call


class App:
    """Names the function that runs each type of job.

    `lifespan` makes an async context manager, or yields once, and is open for as long as jobs may run. Each
    `middleware` is an `async def (job, call_next)`; the first is the outermost.
    """

    def __init__(self, *, lifespan: Lifespan | None = None, middleware: Sequence[Middleware] = ()) -> None:
        self._lifespan = lifespan
        self._middleware = list(middleware)
        self._handlers: dict[str, Callable[..., Any]] = {}

    def handler(self, type: str) -> Callable[[Function], Function]:
        """Registers an `async def` or a plain `def`, which runs in a thread. The function stays as it is."""
        if not isinstance(type, str):
            raise Invalid('A handler needs its type: write @app.handler("name").')
        if fields.job_type("type", type).startswith("duetime."):
            raise fields.invalid("type", f"{type!r}: types in 'duetime.' are reserved.")

        def register(function: Function) -> Function:
            if type in self._handlers:
                raise fields.invalid("type", f"{type!r} already has a handler.")
            try:
                inspect.signature(function).bind(None)
            except TypeError:
                raise Invalid(f"The handler for {type!r} must take one argument, the job.") from None
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise Invalid(f"The handler for {type!r} has a `yield`, so its body would never run.")
            self._handlers[type] = function
            return function

        return register

    def middleware(self, wrapper: Wrapper) -> Wrapper:
        """Adds middleware inside what is already there."""
        self._middleware.append(wrapper)
        return wrapper


@contextlib.asynccontextmanager
async def running(
    app: App, threads: Executor | None = None, built_in: dict[str, Call] | None = None
) -> AsyncIterator[dict[str, Bound]]:
    """Opens the app's lifespan, and gives its handlers by type."""
    handlers = {}
    for type, function in (app._handlers | (built_in or {})).items():
        call = function if _is_async(function) else partial(_call_in_thread, threads, function)
        for wrapper in reversed(app._middleware):
            call = partial(_call_wrapped, wrapper, call)
        handlers[type] = Bound(decoder(type, function), call)
    async with contextlib.AsyncExitStack() as stack:
        lifespan: Callable[..., Any] | None = app._lifespan
        if lifespan:
            if inspect.isasyncgenfunction(lifespan):
                lifespan = contextlib.asynccontextmanager(lifespan)
            await stack.enter_async_context(
                lifespan(app) if inspect.signature(lifespan).parameters else lifespan()
            )
        yield handlers


def _is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _call_wrapped(wrapper: Middleware, inner: Call, job: Job[Any]) -> Awaitable[Any]:
    return wrapper(job, inner)


async def _call_in_thread(threads: Executor | None, function: Callable[..., Any], job: Job[Any]) -> Any:
    """A thread cannot be cancelled, so this returns only when it has really ended."""
    work = asyncio.get_running_loop().run_in_executor(
        threads, contextvars.copy_context().run, _guarded, function, job
    )
    cancellation = None
    while not work.done():
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError as error:
            job.cancelled, cancellation = True, error
    result, error_raised = work.result()
    if (failure := cancellation or error_raised) is not None:  # An exception with a length can be false.
        raise failure
    return await result if inspect.isawaitable(result) else result  # An async def behind a plain decorator.


def _guarded(function: Callable[..., Any], job: Job[Any]) -> tuple[Any, BaseException | None]:
    try:
        return function(job), None
    except BaseException as error:  # A future cannot carry StopIteration, and SystemExit would stop the loop.
        return None, error
