"""What it takes to be a service: a name, a port with health and metrics, and a way to be told to stop."""

import asyncio
import errno
import logging
import os
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import prometheus_client
import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from duetime.errors import SetupError
from duetime.runtime.loops import Loops
from duetime.store import Database, Store, notices

_BACKLOG = 2048

log = logging.getLogger("duetime")


class Service:
    def __init__(self, store: Store, loops: Loops) -> None:
        self.store, self.loops = store, loops
        self.name = f"{socket.gethostname()[:63]}-{os.getpid()}-{secrets.token_hex(2)}"
        self.stopping = asyncio.Event()
        self.other_loops: list[Loops] = []
        """Those of other threads, which count toward health too."""
        self.before_scrape: list[Callable[[], Awaitable[None]]] = []
        """For gauges that are measured only when someone looks."""

    def stop_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stopping.set)

    def listen_for_notices(self, database: Database, heard: Callable[[notices.Due], None]) -> None:
        name = f"listen {database.name}"
        self.loops.run(name, lambda: notices.listen(database, heard, lambda: self.loops.alive(name)))

    def probes(self) -> list[Route]:
        return [
            Route("/healthz", self._health),
            Route("/readyz", self._readiness),
            Route("/metrics", self._metrics),
        ]

    @asynccontextmanager
    async def serving(self, listener: socket.socket, app: ASGIApp | None = None) -> AsyncIterator[None]:
        """Serves the app, or the probes alone. On the way out, requests under way get time to finish."""
        config = uvicorn.Config(
            app or Router(self.probes()),
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=15,
        )
        server = _Server(config, listener)
        task = self.loops.spawn("http", server.serve(sockets=[]))
        host, port = listener.getsockname()[:2]
        log.info("Listening on %s:%d.", host, port, extra={"process_name": self.name})
        yield
        server.should_exit = True
        await task

    async def _health(self, _: Request) -> Response:
        stuck = [name for loops in (self.loops, *self.other_loops) for name in loops.stuck()]
        return JSONResponse({"status": "stuck" if stuck else "ok", "stuck": stuck}, 503 if stuck else 200)

    async def _readiness(self, _: Request) -> Response:
        """Kafka plays no part: without it, jobs still run."""
        if self.stopping.is_set():
            return JSONResponse({"status": "stopping"}, 503)
        if all(database.failed_at for database in self.store.databases):
            return JSONResponse({"status": "no database"}, 503)
        return JSONResponse({"status": "ok"})

    async def _metrics(self, _: Request) -> Response:
        for measure in self.before_scrape:
            await measure()
        return Response(
            prometheus_client.generate_latest(), media_type="text/plain; version=0.0.4; charset=utf-8"
        )


def listen(host: str, port: int, *, or_any: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        if or_any and error.errno == errno.EADDRINUSE:
            return listen(host, 0)
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise SetupError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from None


class _Server(uvicorn.Server):
    """It accepts connections itself, all that are waiting at once.

    uvloop takes one for each turn of the loop. Under overload the rest would queue in the kernel, probes among
    them, where nothing can answer them or turn them away.
    """

    def __init__(self, config: uvicorn.Config, listener: socket.socket) -> None:
        super().__init__(config)
        self._listener, self._loop = listener, asyncio.get_running_loop()
        self._opening: set[asyncio.Task[object]] = set()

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
        make: Any = self.config.http_protocol_class
        protocol = partial(make, self.config, self.server_state, self.lifespan.state)
        for _ in range(_BACKLOG):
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
