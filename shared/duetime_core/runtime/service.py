"""What it takes to be a service: a name, a port with health and metrics, and a way to be told to stop."""

import asyncio
import logging
import os
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

import prometheus_client
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from duetime_core.db.cluster import Store
from duetime_core.db.notices import Listener
from duetime_core.runtime.garbage import collector
from duetime_core.runtime.http import Server
from duetime_core.runtime.loops import Loops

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
        loops.run("garbage", collector.step)

    def stop_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stopping.set)

    def listen(self, listener: Listener) -> None:
        name = f"listen {listener.database.name}"
        self.loops.run(name, partial(listener.run, partial(self.loops.alive, name)))

    def probes(self, *, public: bool = False) -> list[Route]:
        """The health and readiness routes.

        `public` ones give no details, because a loop's name includes the name of its database.
        """
        health = Route("/healthz", partial(self._health, public=public))
        return [
            health,
            Route("/readyz", self._readiness),
            *([] if public else [Route("/metrics", self._metrics)]),
        ]

    @asynccontextmanager
    async def serving(
        self, listener: socket.socket, app: ASGIApp | None = None, what: str = "Listening"
    ) -> AsyncIterator[None]:
        """Serves the app, or the probes alone. On the way out, requests under way get time to finish."""
        server = Server(app or Router(self.probes()), listener)
        task = self.loops.spawn("http", server.serve(sockets=[]))
        host, port = listener.getsockname()[:2]
        log.info("%s on %s:%d.", what, host, port, extra={"process_name": self.name})
        yield
        server.should_exit = True
        await task

    async def _health(self, _: Request, *, public: bool) -> Response:
        stuck = [name for loops in (self.loops, *self.other_loops) for name in loops.stuck()]
        body = {"status": "stuck" if stuck else "ok", "stuck": [] if public else stuck}
        return JSONResponse(body, 503 if stuck else 200)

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
