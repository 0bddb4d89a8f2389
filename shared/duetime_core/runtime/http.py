"""The HTTP server that every service uses: uvicorn, with the limits that it lacks."""

import asyncio
import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from duetime.errors import SetupError

MAX_HEAD = 64 * 1024
IDLE_SECONDS = 75
MOST_PIPELINED = 32
MOST_AT_ONCE = 8 * 1024 * 1024
SMALL_BODY = 16 * 1024
DROPPED = "duetime.body_dropped"
"""In the scope of a request whose body found no room. An app that reads bodies looks for it after each part."""

_BACKLOG = 2048
_ACCEPTED_AT_ONCE = 128
_HEAD_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
)


def listen(host: str, port: int, *, or_any: bool = False, options: str = "--host or --port") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        if or_any and error.errno == errno.EADDRINUSE:
            return listen(host, 0)
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise SetupError(f"Cannot listen on {host}:{port}: {cause}. Choose another {options}.") from None


class Server(uvicorn.Server):
    """It accepts connections itself, many at once.

    uvloop takes one for each turn of the loop. Under overload the rest would queue in the kernel, probes among
    them, where nothing can answer them or turn them away.
    """

    def __init__(self, app: ASGIApp, listener: socket.socket) -> None:
        config = uvicorn.Config(
            app,
            http=_BoundedProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=15,
        )
        super().__init__(config)
        self._listener, self._loop = listener, asyncio.get_running_loop()
        self._opening: set[asyncio.Task[object]] = set()
        self._room = _Room()

    async def main_loop(self) -> None:
        self._listener.setblocking(False)
        self._listen()
        try:
            await super().main_loop()
        finally:
            self._loop.remove_reader(self._listener.fileno())
            self._listener.close()

    def _listen(self) -> None:
        if self._listener.fileno() >= 0:
            self._loop.add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        protocol = partial(_BoundedProtocol, self._room, self.config, self.server_state, self.lifespan.state)
        for _ in range(_ACCEPTED_AT_ONCE):
            try:
                connection, _address = self._listener.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError:  # Out of descriptors. The listener stays readable, which would spin the loop.
                self._loop.remove_reader(self._listener.fileno())
                self._loop.call_later(0.1, self._listen)
                return
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            opening = self._loop.create_task(self._loop.connect_accepted_socket(protocol, connection))
            self._opening.add(opening)
            opening.add_done_callback(self._opening.discard)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The service decides when to stop: an executor answers probes all through its drain."""
        yield


class _Room:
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


class _BoundedProtocol(HttpToolsProtocol):
    """The parser would gather a URL, a header or a trailer without end, before anyone is asked for a key.

    uvicorn would also wait for ever for a request's head. Here the idle timer runs until the head is whole.
    """

    _gathered = 0

    def __init__(self, room: _Room, *uvicorns: Any) -> None:
        super().__init__(*uvicorns)
        self._room = room

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, transport.close)

    def data_received(self, data: bytes) -> None:
        self._gathered += len(data)
        idle, self.timeout_keep_alive_task = self.timeout_keep_alive_task, None
        super().data_received(data)
        if self.cycle is None or self.cycle.response_complete:
            self.timeout_keep_alive_task = idle
        elif idle:
            idle.cancel()
        if self._gathered > MAX_HEAD and not self.transport.is_closing():
            self.transport.write(_HEAD_TOO_LARGE)
            self.transport.close()
        if len(self.pipeline) > MOST_PIPELINED:
            self._cut_pipeline()

    def _cut_pipeline(self) -> None:
        """The last answer says `Connection: close`, which tells the client that the later requests did not run."""
        while len(self.pipeline) > MOST_PIPELINED:
            self.pipeline.popleft()
        last, _app = self.pipeline[0]
        last.keep_alive = False

    def on_response_complete(self) -> None:
        if self.cycle.response_complete:  # A refused body would be kept for as long as the connection idles.
            self.cycle.body = bytearray()
        super().on_response_complete()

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
