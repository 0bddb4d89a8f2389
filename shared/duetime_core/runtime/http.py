"""The HTTP server that every service uses: uvicorn, with a protocol that has the limits that its own lacks."""

import asyncio
import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from duetime.errors import SetupError
from duetime_core.runtime.http_protocol import BoundedProtocol, Room

IDLE_SECONDS = 75

_BACKLOG = 2048
_ACCEPTED_AT_ONCE = 128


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
            http=BoundedProtocol,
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
        self._room = Room()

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
        protocol = partial(BoundedProtocol, self._room, self.config, self.server_state, self.lifespan.state)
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
