"""Puts a worker together: a starter for each database, a consumer for each lane, and one set of slots."""

import asyncio
import contextlib
import logging
from functools import partial

from duetime._calling import django_connections
from duetime._wire.lanes import Lane
from duetime.app import App, Bound, running, tasks_of
from duetime.errors import Unavailable
from duetime_core.db.cluster import Store
from duetime_core.db.database import Database
from duetime_core.fleet import presence
from duetime_core.hints.consumer import Consumer
from duetime_core.runtime.loops import Loops
from duetime_core.runtime.service import Service
from duetime_core.telemetry import logs
from duetime_core.telemetry.activity import Reporter
from duetime_core.telemetry.metrics import expect_outcomes, kafka_up
from duetime_executor import built_in, declaring, drain, metrics
from duetime_executor.intake.hint_router import HintRouter
from duetime_executor.intake.lane_reader import LaneReader
from duetime_executor.intake.lookout import Lookout
from duetime_executor.intake.permit_watch import PermitWatch
from duetime_executor.intake.queue_finder import QueueFinder
from duetime_executor.intake.starter import Starter
from duetime_executor.leases.heartbeat import Heartbeat
from duetime_executor.leases.held import Leases
from duetime_executor.link import SupervisorLink
from duetime_executor.processes import messages
from duetime_executor.processes.options import Options
from duetime_executor.processes.parent import NotedThreads, Parent
from duetime_executor.retirement import Retirement
from duetime_executor.running import dead_hooks
from duetime_executor.running.calling import HandlerCaller
from duetime_executor.running.pool import Pool
from duetime_executor.running.runner import Runner
from duetime_executor.running.stalls import Stalls
from duetime_executor.settings import ExecutorSettings

_REPORT_EVERY, _REPORT_AMONG_MANY_EVERY = 1.0, 3.0
_REPORT_MAY_BE_LATE = 4.0
_THREADS_WITH_DJANGO = 20
"""For all processes together. Each thread holds a connection, and a stock Postgres has only 100."""

log = logging.getLogger("duetime.executor")


async def serve(settings: ExecutorSettings, app: App, parent: Parent) -> None:
    threads = NotedThreads(parent.options.concurrency, parent.board)
    async with (
        # A start that gets no answer must be given up on while its lease can still be recovered.
        Store(settings.database_urls, connections=4, timeout=min(max(settings.lease / 3, 2), 10)) as store,
        built_in.handlers(settings, parent.options.concurrency) as extra,
        running(app, threads, extra) as handlers,
        Loops() as loops,
    ):
        logs.resume()
        threads.limit = _thread_limit(parent.options)
        service = Service(store, loops)
        executor = Executor(settings, parent, service, handlers)
        service.stop_on_signals()
        await declaring.start(store, loops, app, parent.options.app)
        await executor.start(_first_queues(parent.options, app))
        await executor.wait_for_the_end()
        await executor.stop()
    await parent.channel.send(messages.Parting({}))


def _first_queues(options: Options, app: App) -> list[str]:
    of_tasks = [task._options.get("queue") for task in tasks_of(app)] if options.every_queue else []
    return list(dict.fromkeys([*options.queues, *filter(None, of_tasks)]))


def _thread_limit(options: Options) -> int:
    """Ask once the app has started, as it may set Django up in its lifespan."""
    share = max(_THREADS_WITH_DJANGO // options.processes, 1)
    usual = share if django_connections.in_use() else options.concurrency
    return min(options.threads or usual, options.concurrency)


class Executor:
    def __init__(
        self, settings: ExecutorSettings, parent: Parent, service: Service, handlers: dict[str, Bound]
    ) -> None:
        options = parent.options
        self._settings, self._options, self._service = settings, options, service
        loop = asyncio.get_running_loop()
        self._leases: Leases = {}
        self._heartbeat = Heartbeat(
            settings,
            service.name,
            self._leases,
            lambda attempt: loop.call_soon_threadsafe(self._retirement.give_up, attempt),
        )
        caller = HandlerCaller()
        self._pool = Pool(options, settings.lease, parent.board, caller.failures)
        handlers = handlers | dead_hooks.own_handlers()
        self._runner = Runner(
            handlers, options.concurrency, _thread_limit(options), self._heartbeat, caller, self._pool
        )
        self._link = SupervisorLink(parent, service, self._runner)
        self._retirement = Retirement(parent, service, self._runner, self._link)
        share = -(-self._runner.free() // len(service.store.databases))
        self._starters = {
            database: Starter(
                database,
                self._runner,
                self._leases,
                service.name,
                settings.lease,
                share,
                parent.board.add_start_log(),
            )
            for database in service.store.databases
        }
        self._queues: list[str] = []
        self._lanes: list[Lane] = []
        self._consumers: list[Consumer] = []
        self._consuming: list[asyncio.Task[None]] = []
        self._reporting: list[asyncio.Task[None]] = []
        self._registered: dict[Database, list[Lane]] = {}
        self._mixed: set[Lane] = set()
        """Lanes in which a hint may go to an executor that lacks the job's type. There the pull does not wait."""

    async def start(self, queues: list[str]) -> None:
        service, loops = self._service, self._service.loops
        self._heartbeat.start({"stalls": Stalls(self._leases).step})
        loops.run("logs", self._tend_logs)
        service.other_loops.append(self._heartbeat.loops)
        for queue in queues:
            self._serve_queue(queue)
        metrics.partitions.set_function(lambda: sum(consumer.partitions for consumer in self._consumers))
        await service.store.on_each(self._report)
        declare = partial(dead_hooks.declare, queues=self._queues, types=self._runner.types)
        await service.store.on_each(declare)
        settings = self._settings
        await self._link.open(
            messages.Ready(
                service.name, settings.database_urls, settings.lease, settings.log_level, settings.log_format
            )
        )
        loops.run("isolated processes", self._pool.tidy)
        loops.run("activity", Reporter(service.store).step)
        finder = QueueFinder(self._queues, self._add_queue)
        for database, starter in self._starters.items():
            if self._options.every_queue:
                self._consuming.append(loops.run(f"queues {database.name}", partial(finder.step, database)))
            loops.run(f"starter {database.name}", starter.step, starter.alarm)
            starter.finisher.batcher.start(loops, f"finish {database.name}")
            self._reporting.append(loops.run(f"presence {database.name}", partial(self._report, database)))
            loops.run(f"dead hooks {database.name}", partial(declare, database))
            lookout = Lookout(database, starter, self._runner.types, self._relies_on_hints)
            loops.run(f"look {database.name}", lookout.step)
            service.listen(lookout.listener)
            loops.run(f"permits {database.name}", PermitWatch(database, self._runner, starter.hear).step)

    async def wait_for_the_end(self) -> None:
        await self._retirement.begun()
        for task in self._consuming:  # Leaving its groups now gives its partitions to the others.
            task.cancel()
        await self._retirement.finish_jobs(list(self._starters.values()))

    async def stop(self) -> None:
        store = self._service.store
        await drain.drain(list(self._starters.values()), self._runner, self._options.drain)
        self._runner.caller.failures.summarise()
        for task in self._reporting:
            task.cancel()
        with contextlib.suppress(Unavailable, TimeoutError):
            await asyncio.wait_for(store.on_each(partial(presence.leave, name=self._service.name)), 0.5)
        await self._link.send_metrics()
        if self._runner.running():
            await self._retirement.abandon(self._leases)
        await self._pool.close()
        await asyncio.to_thread(self._heartbeat.stop)

    async def _add_queue(self, queue: str) -> None:
        """Its dead hooks are declared first, as its first job may die."""
        declare = partial(dead_hooks.declare, queues=[queue], types=self._runner.types)
        await self._service.store.on_each(declare)
        if queue not in self._queues:  # Two databases may have found it at once.
            log.info("Serving the queue %r too.", queue)
            self._serve_queue(queue)
            for starter in self._starters.values():
                starter.alarm.ring()

    def _serve_queue(self, queue: str) -> None:
        self._queues.append(queue)
        expect_outcomes([queue], self._runner.types)
        for urgency in self._options.urgencies:
            self._lanes.append(Lane(queue, urgency))
            self._serve_lane(self._lanes[-1])

    def _serve_lane(self, lane: Lane) -> None:
        router = HintRouter(self._service.store)
        consumer = Consumer(self._settings, lane, router) if self._settings.kafka_bootstrap_servers else None

        def linked() -> bool:
            return consumer is not None and consumer.link.up

        def hinted() -> bool:
            return linked() and lane not in self._mixed

        for database, starter in self._starters.items():
            changed = partial(_tell_both, router, starter)
            router.readers[database] = LaneReader(
                database, lane, hinted=hinted, changed=changed, on_duty=starter.shifts.on_duty
            )
            starter.serve(router.readers[database])
        if consumer:
            kafka_up.labels(str(lane)).set_function(linked)
            self._consumers.append(consumer)
            self._consuming.append(self._service.loops.spawn(f"kafka {lane}", consumer.run()))

    def _all_hinted(self) -> bool:
        return bool(self._consumers) and all(consumer.link.up for consumer in self._consumers)

    def _relies_on_hints(self) -> bool:
        return self._all_hinted() and not self._mixed

    async def _tend_logs(self) -> float:
        logs.resume()  # An app may also set up its logging in a handler.
        return await self._runner.caller.failures.step()

    async def _report(self, database: Database) -> float:
        if self._registered.get(database) != (lanes := self._lanes.copy()):
            await presence.register_lanes(database, lanes)
            self._registered[database] = lanes
        shifts = self._starters[database].shifts
        every = _REPORT_AMONG_MANY_EVERY if shifts.are_many else _REPORT_EVERY
        broker = self._all_hinted() if self._consumers else None
        others = await presence.report_executor(
            database,
            self._service.name,
            every + _REPORT_MAY_BE_LATE,
            lanes,
            self._runner.types,
            queues=self._queues,
            urgencies=self._options.urgencies,
            concurrency=self._options.concurrency,
            running=self._runner.running(),
            draining=self._link.leaving.is_set(),
            broker=broker,
            was_full=shifts.was_full(database.clock.time()),
        )
        self._mixed = others.mixed.intersection(self._lanes)
        shifts.arrange(others.peers, hinted=bool(broker) and not self._mixed)
        return every


def _tell_both(router: HintRouter, starter: Starter) -> None:
    router.changed()
    starter.alarm.ring()
