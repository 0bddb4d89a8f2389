"""Reads a request's body and query, within limits on each request and on all of them together."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from starlette.types import Receive, Scope

from duetime._wire import fields
from duetime.errors import Malformed, Overloaded, TooLarge
from duetime_core.runtime.http_protocol import DROPPED, SMALL_BODY

T = TypeVar("T")

MOST_REQUESTS = 2000
MOST_BYTES = 4 * fields.MAX_BODY

_BODY_TIMEOUT = 30.0
_BUSY_BYTES, _BUSY_FOR = 8 * 1024 * 1024, 0.25
_FULL = "The API is taking all that it can, and stored nothing of this request. Try again in a second."


class Admission:
    """Counts the requests and bytes in progress, and refuses a request that would exceed the limits before
    reading it.

    Small bodies are not refused for the bytes of large ones, so that one producer's bulk shuts out no other's jobs.
    """

    def __init__(self) -> None:
        self._requests = self._bytes = 0
        self._small_work, self._large_work = _Work(), _Work()

    def enter(self, declared: int) -> None:
        if self._requests >= MOST_REQUESTS or (declared > SMALL_BODY and self._bytes + declared > MOST_BYTES):
            raise Overloaded(_FULL)
        self._requests += 1

    def leave(self, body: bytes) -> None:
        self._requests -= 1
        self._bytes -= len(body)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Does not count a request while it only waits, so that it takes no other's place."""
        self._requests -= 1
        try:
            yield
        finally:
            self._requests += 1

    async def read_body(self, scope: Scope, receive: Receive) -> bytes:
        """Reads the body, counting bytes as they arrive.

        A chunked body declares no length, and a stalled upload must not reserve memory.
        """
        chunks: list[bytes] = []
        size = 0
        try:
            async with asyncio.timeout(_BODY_TIMEOUT):
                while (message := await receive())["type"] == "http.request":
                    chunks.append(chunk := message.get("body", b""))
                    size += len(chunk)
                    self._bytes += len(chunk)
                    if size > fields.MAX_BODY:
                        raise _too_large()
                    if (size > SMALL_BODY and self._bytes > MOST_BYTES) or DROPPED in scope:
                        raise Overloaded(_FULL)
                    if not message.get("more_body"):
                        size = 0  # From here on, `leave` releases these bytes.
                        return b"".join(chunks)
        except TimeoutError:
            raise Malformed(f"The body did not arrive within {_BODY_TIMEOUT:g} s.") from None
        finally:
            self._bytes -= size
        raise Malformed("The connection closed before the body had arrived.")

    def working_on(self, size: int) -> AbstractContextManager[None]:
        """For a body that has arrived."""
        return (self._large_work if size > SMALL_BODY else self._small_work).doing(size)


class _Work:
    """The limits on memory would admit so much work that all of it timed out.

    So this sheds while much is under way and the oldest of it is already slow.
    """

    def __init__(self) -> None:
        self._bytes = 0
        self._since: dict[object, float] = {}

    @contextmanager
    def doing(self, size: int) -> Iterator[None]:
        now, ticket = time.monotonic(), object()
        if self._bytes > _BUSY_BYTES and now - next(iter(self._since.values())) > _BUSY_FOR:
            raise Overloaded(_FULL)
        self._since[ticket] = now
        self._bytes += size
        try:
            yield
        finally:
            del self._since[ticket]
            self._bytes -= size


def declared_size(headers: dict[bytes, bytes]) -> int:
    if (size := int(headers.get(b"content-length", 0))) > fields.MAX_BODY:
        raise _too_large()
    return size


def read_query(query_string: bytes, kind: type[T] | None) -> T | None:
    known: tuple[str, ...] = getattr(kind, "__struct_fields__", ())
    values: dict[str, Any] = {}
    for name, value in parse_qsl(query_string.decode(errors="replace"), keep_blank_values=True):
        if name not in known:
            raise fields.invalid(name[:64], f"there is no such parameter. {fields.suggestion(name, known)}")
        if name in values and name != "status":
            raise fields.invalid(name, "it is given twice. Give it once.")
        values[name] = f"{values[name]},{value}" if name in values else value
    if kind is None:
        return None
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).replace("`", "").partition(" - at $.")
        expected = problem.partition(", got")[0].lower()
        raise fields.invalid(
            place or "query", f"{fields.shown(values.get(place))} is wrong: {expected}."
        ) from None


def _too_large() -> TooLarge:
    return TooLarge("body: it is over the limit of 16 MiB. Send it in parts.", field="body")


def headers_of(pairs: list[tuple[bytes, bytes]]) -> dict[bytes, bytes]:
    """Of a repeated header the last counts, except for the two that may be split into several."""
    headers = dict(pairs)
    if len(headers) < len(pairs):
        for wanted in headers.keys() & (b"tracestate", b"baggage"):
            headers[wanted] = b",".join(value for name, value in pairs if name == wanted)
    return headers
