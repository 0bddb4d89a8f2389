"""Reads requests from a connection, and limits what is held of them before the app has had its turn."""

import asyncio
from collections.abc import Sized
from typing import Any

import httptools
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

MAX_HEAD = 64 * 1024
MOST_AT_ONCE = 8 * 1024 * 1024
SMALL_BODY = 16 * 1024
DROPPED = "duetime.body_dropped"
"""In the scope of a request whose body was not kept. An app that reads bodies looks for it after each part."""

_PARSED_AT_ONCE = 8 * 1024
"""One read may hold thousands of pipelined requests, which take far more memory once they are parsed."""


def _refusal(status: int, text: bytes) -> bytes:
    headers = b"content-type: text/plain\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(text)
    return STATUS_LINE[status] + headers + text


_MALFORMED = _refusal(400, b"This is not a valid HTTP request.")
_HEAD_TOO_LARGE = _refusal(431, b"The URL and headers are over %d KiB." % (MAX_HEAD // 1024))
_NO_UPGRADE = _refusal(400, b"A request with a body may not ask for an upgrade. Set the client to HTTP/1.1.")


class Room:
    """For the parts of large bodies that arrive in one turn of the loop.

    The loop reads up to 256 KB from every connection that is ready, before the app can refuse any of it.
    """

    def __init__(self) -> None:
        self._taken = 0

    def take(self, size: int) -> bool:
        if self._taken + size > MOST_AT_ONCE:
            return False
        if not self._taken:
            asyncio.get_running_loop().call_soon(self._clear)
        self._taken += size
        return True

    def _clear(self) -> None:
        self._taken = 0


class _Flow(FlowControl):
    """Reads no further while a pipelined request waits for its turn."""

    def __init__(self, transport: asyncio.Transport, pipeline: Sized) -> None:
        super().__init__(transport)
        self._pipeline = pipeline

    def resume_reading(self) -> None:
        if self.read_paused and not self._pipeline:
            super().resume_reading()


class BoundedProtocol(HttpToolsProtocol):
    """The parser would gather a URL, a header or a trailer without end, before anyone is asked for a key.

    uvicorn would also wait for ever for a request's head. Here the idle timer runs until the head is whole.
    """

    _gathered = 0
    _unparsed = b""

    def __init__(self, room: Room, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._room = room

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _Flow(transport, self.pipeline)
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, transport.close)

    def data_received(self, data: bytes) -> None:
        done = 0
        while done < len(data) and not self.pipeline and not self.transport.is_closing():
            done += self._parse(data[done : done + _PARSED_AT_ONCE])
        self._unparsed = data[done:]

    def _parse(self, data: bytes) -> int:
        """Returns how many of the bytes it used."""
        used = len(data)
        self._gathered += used
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as stop:  # No upgrade is granted, so what follows is HTTP too.
            [used] = stop.args
        except httptools.HttpParserError:
            self._end_with(_MALFORMED)
        if self._gathered > MAX_HEAD:
            self._end_with(_HEAD_TOO_LARGE)
        return used

    def _end_with(self, refusal: bytes) -> None:
        """While an earlier request awaits its answer, the client would take the refusal for that."""
        cycle = self.cycle
        owes_answer = self.pipeline or (cycle and not cycle.more_body and not cycle.response_complete)
        if not owes_answer and not self.transport.is_closing():
            self.transport.write(refusal)
        self.transport.close()

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade() and self._declares_body():
            # The parser would skip the body, and then take it for the next request.
            self.scope[DROPPED] = True  # type: ignore[literal-required]
            self._end_with(_NO_UPGRADE)
        else:
            self._unset_keepalive_if_required()
            super().on_headers_complete()

    def _declares_body(self) -> bool:
        headers = dict(self.headers)
        return b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)) > 0

    def on_body(self, body: bytes) -> None:
        self._gathered = 0
        cycle = self.cycle
        if cycle.response_complete or DROPPED in self.scope:
            return
        if len(cycle.body) + len(body) <= SMALL_BODY or self._room.take(len(body)):
            super().on_body(body)
        else:
            self.scope[DROPPED] = True  # type: ignore[literal-required]
            cycle.body = bytearray()
            cycle.message_event.set()

    def on_message_complete(self) -> None:
        self._gathered = 0
        if DROPPED not in self.scope:  # Or a part of the body would pass for the whole.
            super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.cycle.response_complete:  # A refused body would be kept for as long as the connection idles.
            self.cycle.body = bytearray()
        super().on_response_complete()
        if self._unparsed and not self.pipeline:
            self.data_received(self._unparsed)
