"""Puts an API process together."""

import ipaddress
import resource
import socket
from collections import defaultdict
from functools import partial

import prometheus_client
from starlette.responses import JSONResponse
from starlette.routing import BaseRoute, Route, Router
from starlette.types import ASGIApp

from duetime_api import dashboard
from duetime_api.access.auth import Keys, NoKeys
from duetime_api.backend import Backend
from duetime_api.gauges import Gauges
from duetime_api.routes import OPERATIONS
from duetime_api.routing import openapi
from duetime_api.routing.endpoint import Endpoint, ForAdmins, not_found
from duetime_api.waiters import MOST_WAITERS
from duetime_core.db.cluster import Store
from duetime_core.db.database import Database
from duetime_core.fleet import presence
from duetime_core.runtime.loops import Loops
from duetime_core.runtime.service import Service
from duetime_core.settings import Settings
from duetime_core.telemetry.metrics import kafka_up

_REPORT_EVERY = 1.0
_REPORT_LASTS = 3.0


async def serve(settings: Settings, listener: socket.socket, metrics_listener: socket.socket) -> None:
    """Clients call the first socket. The second asks for no key, and is for scrapers and probes."""
    _allow_more_sockets()
    async with Store(settings.database_urls, connections=10) as store, Loops() as loops:
        service = Service(store, loops)
        service.stop_on_signals()
        backend = Backend(settings, store, await _access(settings, service, listener))
        if publisher := backend.publisher:
            loops.spawn("kafka", publisher.run())
            kafka_up.labels("publisher").set_function(lambda: publisher.link.up)
        backend.submitter.start(loops)
        backend.waiters.start(loops)
        for database in store.databases:
            loops.run(f"presence {database.name}", partial(_report, database, service.name))
        gauges = Gauges(backend)
        prometheus_client.REGISTRY.register(gauges)
        service.before_scrape.append(gauges.measure)
        probes = Router(service.probes())
        async with (
            service.serving(listener, _guarded(backend, _router(backend, service, probes))),
            service.serving(metrics_listener, _guarded(backend, probes), "Serving metrics"),
        ):
            await service.stopping.wait()
            backend.waiters.close()
        await backend.submitter.stop()


def _allow_more_sockets() -> None:
    """The usual soft limit of 1,024 open files is too few for the requests that wait for jobs."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MOST_WAITERS if hard == resource.RLIM_INFINITY else min(2 * MOST_WAITERS, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


async def _access(settings: Settings, service: Service, listener: socket.socket) -> Keys | NoKeys:
    if settings.auth == "off":
        return NoKeys(loopback=ipaddress.ip_address(listener.getsockname()[0]).is_loopback)
    keys = Keys(service.store)
    await keys.start(service.loops)
    return keys


async def _report(database: Database, name: str) -> float:
    """Records that this process is alive.

    That is also how the API follows the database's clock, and learns that a database has gone or come back.
    """
    await presence.report(database, "api", name, _REPORT_LASTS, broker=None)
    return _REPORT_EVERY


def _router(backend: Backend, service: Service, probes: ASGIApp) -> ASGIApp:
    by_path = defaultdict(list)
    for operation in OPERATIONS:
        by_path[operation.path].append(operation)
    routes: list[BaseRoute] = [
        Route(path, Endpoint(backend, operations)) for path, operations in by_path.items()
    ]
    routes += [
        *service.probes(public=True),
        Route("/metrics", ForAdmins(backend, probes), methods=["GET"]),
        Route("/openapi.json", JSONResponse(openapi.document(OPERATIONS)), methods=["GET"]),
        *dashboard.routes(),
    ]
    return Router(routes, default=not_found, redirect_slashes=False)


def _guarded(backend: Backend, router: ASGIApp) -> ASGIApp:
    return backend.access.guard(router) if isinstance(backend.access, NoKeys) else router
