"""An application's handlers, and what goes around them."""

import asyncio
import contextlib
import contextvars
import inspect
import json
import typing
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Executor
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from duetime.errors import Invalid
from duetime.job import Job, PermanentError
from duetime.model import fields

Call = Callable[[Job[Any]], Awaitable[Any]]
Middleware = Callable[[Job[Any], Call], Awaitable[Any]]
Lifespan = (
    Callable[["App"], AbstractAsyncContextManager[Any]] | Callable[[], AbstractAsyncContextManager[Any]]
)

Function = TypeVar("Function", bound=Callable[..., Any])
Wrapper = TypeVar("Wrapper", bound=Middleware)


class Bound(NamedTuple):
    """A handler, ready to run."""

    decode: Callable[[str], Any]
    """From the stored JSON to the payload. Raises `PermanentError` if it does not fit."""
    call: Call


class App:
    """Names the function that runs each type of job.

    `lifespan` makes an async context manager, which is open for as long as jobs may run. Each `middleware` is
    an `async def (job, call_next)`; the first is the outermost.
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
        handlers[type] = Bound(_decoder(type, function), call)
    async with contextlib.AsyncExitStack() as stack:
        lifespan: Callable[..., AbstractAsyncContextManager[Any]] | None = app._lifespan
        if lifespan:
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
    if failure := cancellation or error_raised:
        raise failure
    return await result if inspect.isawaitable(result) else result  # An async def behind a plain decorator.


def _guarded(function: Callable[..., Any], job: Job[Any]) -> tuple[Any, BaseException | None]:
    try:
        return function(job), None
    except BaseException as error:  # A future cannot carry StopIteration, and SystemExit would stop the loop.
        return None, error


def _decoder(job_type: str, function: Callable[..., Any]) -> Callable[[str], Any]:
    model = _payload_model(job_type, function)
    if model is Any:
        return _decode_any
    validate: Callable[[str], Any]
    if isinstance(model, type) and issubclass(model, msgspec.Struct):
        validate = msgspec.json.Decoder(model).decode
    else:
        import pydantic  # Not before it is needed: producers import this module too.

        try:
            validate = pydantic.TypeAdapter(model).validate_json
        except pydantic.PydanticUserError:  # A typing.TypedDict on Python 3.11, or structs in a list.
            validate = msgspec.json.Decoder(model).decode

    def decode(payload: str) -> Any:
        try:
            return validate(payload)
        except ValueError as error:
            raise PermanentError(
                f"The payload is not a valid {getattr(model, '__name__', model)}: {error}"
            ) from None

    return decode


def _decode_any(payload: str) -> Any:
    try:
        return msgspec.json.decode(payload)
    except msgspec.DecodeError:  # Such as 1e999, which is JSON and no float.
        return json.loads(payload)


def _payload_model(job_type: str, function: Callable[..., Any]) -> Any:
    annotation = next(iter(inspect.signature(function).parameters.values())).annotation
    if isinstance(annotation, str) and "[" in annotation:
        try:
            annotation = eval(annotation, {"Job": Job} | getattr(inspect.unwrap(function), "__globals__", {}))
        except NameError as error:
            raise Invalid(
                f"The handler for {job_type!r} takes {annotation}, but {error} in its module."
            ) from None
    return typing.get_args(annotation)[0] if typing.get_origin(annotation) is Job else Any
