"""A plan is a generator that does no I/O: it yields requests, is sent what came back, and returns a result.

So one text serves `Client` and `AsyncClient`. `@method` gives each of them the right signature.
"""

import functools
import random
import secrets
import time
from collections.abc import Callable, Coroutine, Generator, Mapping
from typing import (
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    TypeVar,
    overload,
)

import httpx

from duetime._wire import encoding
from duetime._wire.trace_context import TraceContext
from duetime.client import answers
from duetime.errors import DuetimeError, Overloaded, Unavailable

T = TypeVar("T")
P = ParamSpec("P")

BULK_TIMEOUT = 900.0
"""A change to a million jobs answers only when it is done."""

WAITS = "duetime_waits"
"""The extension that marks a request which the API holds open."""

_FIRST_WAIT = 0.25
_LONGEST_WAIT = 5.0
_LONGEST_RETRY_AFTER = 60.0
_AUTO_KEY_LASTS = 1800.0
"""Half as long as the API keeps an automatic key."""
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


Received = httpx.Response | httpx.RequestError
Plan = Generator[httpx.Request | float, Any, T]
"""A request is answered with what was `Received`. A number asks for a pause of so many seconds."""


class RunsPlans(Protocol):
    def _run(self, plan: Plan[T]) -> T: ...


class AwaitsPlans(Protocol):
    async def _run(self, plan: Plan[T]) -> T: ...


class Planner:
    """The base of both clients' methods."""

    _is_async: bool
    _http: httpx.Client | httpx.AsyncClient
    _retries: int
    _makes_keys: bool
    _read_fraction: Callable[[str], Any] = float
    """Reads the numbers in payloads and results that are not integers."""

    def _call(
        self,
        kind: type[T],
        verb: str,
        path: str,
        body: Mapping[str, Any] | bytes | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        repeatable: bool,
        timeout: float | None = None,
    ) -> Plan[T]:
        request = self._request(verb, path, body, query, timeout)
        record: T = answers.record(
            (yield from self._exchange(request, repeatable)), kind, self._read_fraction
        )
        return record

    def _submit(
        self, kind: type[T], path: str, body: bytes, *, keyed: bool, timeout: float | None = None
    ) -> Plan[T]:
        """Unless all its jobs are `keyed`, the request gets an automatic key, so that it can be sent again."""
        if automatic := self._makes_keys and not keyed:
            path += f"?auto_key={_new_auto_key()}"
        request = self._request("POST", path, body, timeout=timeout)
        response = yield from self._exchange(request, keyed or automatic, expires=automatic)
        record: T = answers.record(response, kind, self._read_fraction)
        return record

    def _request(
        self,
        verb: str,
        path: str,
        body: Mapping[str, Any] | bytes | None = None,
        query: Mapping[str, Any] | None = None,
        timeout: float | None = None,
    ) -> httpx.Request:
        headers = {} if body is None else {"content-type": "application/json"}
        headers |= TraceContext.current().headers()
        limits = self._http.timeout.as_dict()
        if timeout and limits["read"]:
            limits["read"] = max(timeout, limits["read"])
        return self._http.build_request(
            verb,
            path,
            content=encoding.body(body) if isinstance(body, Mapping) else body,
            params=encoding.query(query) if query else None,
            headers=headers,
            extensions={"timeout": limits},
        )

    def _exchange(
        self, request: httpx.Request, repeatable: bool, expires: bool = False
    ) -> Plan[httpx.Response]:
        """Sends a request, with retries.

        One that may have been carried out is sent again only if it is idempotent, which it stops being if
        its key `expires`.
        """
        tries, in_doubt, sent_at = 0, False, _clocks()
        while True:
            if not in_doubt:
                sent_at = _clocks()
            elif expires and _seconds_since(sent_at) > _AUTO_KEY_LASTS:
                raise _outcome_unknown("A try got no answer, too long ago to send it again.")
            received: Received = yield request
            if isinstance(received, httpx.Response) and received.is_success:
                return received
            error, asked = _failure(request, received)
            if not isinstance(error, Overloaded | Unavailable):
                if in_doubt:
                    error.add_note("An earlier try got no answer, and may have been carried out.")
                raise error
            untouched = isinstance(error, Overloaded) or isinstance(received, _NEVER_SENT)
            if not untouched and request.method != "GET":
                in_doubt = True
            if (in_doubt and not repeatable) or tries >= self._retries or asked > _LONGEST_RETRY_AFTER:
                if not in_doubt:
                    raise error
                cause = "An earlier try got no answer." if untouched else error.detail
                raise _outcome_unknown(cause) from error
            backoff = min(_FIRST_WAIT * 2 ** min(tries, 16), _LONGEST_WAIT)
            yield max(asked, 0) + backoff * random.uniform(0.5, 1)
            tries += 1


def _new_auto_key() -> str:
    """The time only keeps the API's index of them compact, so a wrong clock does no harm."""
    return f"{int(time.time() * 1000) % 2**48:012x}{secrets.token_hex(10)}"


def _clocks() -> tuple[float, float]:
    return time.monotonic(), time.time()


def _seconds_since(clocks: tuple[float, float]) -> float:
    """The monotonic clock stands still while a machine sleeps, and the other may be set back."""
    return max(now - then for now, then in zip(_clocks(), clocks, strict=True))


def _outcome_unknown(cause: str) -> Unavailable:
    detail = f"{cause} The request may have been carried out. Check before you repeat it."
    return Unavailable(detail, code="outcome_unknown")


def _failure(request: httpx.Request, received: Received) -> tuple[DuetimeError, float]:
    """The error, and how long the server asked for."""
    if isinstance(received, httpx.Response):
        return answers.error(received), answers.retry_after(received)
    place, cause = answers.origin(request.url), str(received).rstrip(".") or type(received).__name__
    if isinstance(received, _NEVER_SENT):
        error = Unavailable(f"Cannot reach Duetime at {place}: {cause}. Check DUETIME_URL, and that it runs.")
    else:
        error = Unavailable(f"No answer came from Duetime at {place}: {cause}.")
    error.__cause__ = received
    return error, 0


class method(Generic[P, T]):  # noqa: N801
    """Makes a plan a plain method of `Client`, and a coroutine method of `AsyncClient`."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Plan[T]]) -> None:
        @functools.wraps(plan)
        def blocking(client: RunsPlans, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return client._run(plan(client, *args, **kwargs))

        @functools.wraps(plan)
        async def awaited(client: AwaitsPlans, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await client._run(plan(client, *args, **kwargs))

        self._blocking, self._awaited = blocking, awaited

    @overload
    def __get__(self, client: RunsPlans, owner: Any) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: AwaitsPlans, owner: Any) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: None, owner: Any) -> Callable[..., Any]: ...
    def __get__(self, client: Any, owner: Any) -> Any:
        function: Any = self._awaited if getattr(owner, "_is_async", False) else self._blocking
        return function.__get__(client, owner)
