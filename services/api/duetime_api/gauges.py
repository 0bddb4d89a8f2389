"""Metrics of the whole installation. The API exports them, so that they outlive dispatchers and executors."""

import asyncio
import contextlib
import logging
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from duetime._wire.records import QueueRecord
from duetime.errors import DuetimeError, Unavailable
from duetime_api.backend import Backend
from duetime_api.cache import Cached
from duetime_core.fleet import blocked, findings, health, presence
from duetime_core.fleet.findings import Survey
from duetime_core.hints import topics
from duetime_core.schedules import reads as schedule_reads

MOST_QUEUES = 200
UPCOMING_MINUTES = 5

_PATIENCE = 1.0
_STALE_AFTER = 150.0

Families = list[GaugeMetricFamily]

log = logging.getLogger("duetime.api")


class Gauges(Collector):
    """A scrape waits a second at most. What takes longer shows in the next, and what fails is left out."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._store = backend, backend.store
        self._loop, self._thread = asyncio.get_running_loop(), threading.current_thread()
        measures = [self._queues, self._upcoming, self._databases, self._silence, self._stuck]
        if backend.settings.kafka_bootstrap_servers:
            measures.append(self._kafka)
        self._sources = [_Source(measure) for measure in measures]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if threading.current_thread() is not self._thread and self._loop.is_running():  # The OTLP exporter's.
            with contextlib.suppress(Exception):
                asyncio.run_coroutine_threadsafe(self.measure(), self._loop).result(2 * _PATIENCE)
        up = {database.name: database.failed_at is None for database in self._store.databases}
        yield _gauge("database_up", "Whether the API reaches this database.", "database", up)
        for source in self._sources:
            yield from source.families()

    async def measure(self) -> None:
        await asyncio.wait([source.refresh() for source in self._sources], timeout=_PATIENCE)

    async def _queues(self) -> Families:
        survey = await self._backend.views.survey(None)
        queues = _shown(survey)
        left_out = survey.capped or len(queues) < len(survey.queues)
        flag = GaugeMetricFamily("duetime_queues_left_out", "Whether some queues have no gauges.", left_out)
        return [flag] + [
            _gauge(name, description, "queue", {queue.name: getattr(queue, field) for queue in queues})
            for name, field, description in (
                ("queue_lag_seconds", "lag_seconds", "The age of the oldest due job."),
                ("queue_executors", "executors", "Executors that serve the queue."),
                ("queue_paused", "paused", "Whether the queue is paused."),
                ("queue_capped", "capped", "Whether the queue's counts stopped at a limit."),
                ("jobs_due", "due", "Jobs that are due and have not started."),
                ("jobs_held", "held", "Jobs that a limit, a paused group or their turn keeps back."),
                ("dead_jobs", "dead", "Jobs that wait to be replayed or cancelled."),
            )
        ]

    async def _upcoming(self) -> Families:
        upcoming = {queue.name: 0 for queue in _shown(await self._backend.views.survey(None))}
        forecast = await self._backend.forecaster.forecast(None, UPCOMING_MINUTES + 1, frozenset(upcoming))
        upcoming |= {queue.queue: queue.total for queue in forecast.queues}
        return [
            _gauge("jobs_upcoming", "Runs that fall due in this minute and the next five.", "queue", upcoming)
        ]

    async def _databases(self) -> Families:
        found = await self._store.on_each(health.read)
        return [
            _gauge(
                name, description, "database", {db.name: getattr(each, field) for db, each in found.items()}
            )
            for name, field, description in (
                (
                    "ticker_lag_seconds",
                    "ticker_lag",
                    "The longest that a schedule has waited for the ticker.",
                ),
                ("unowned_shards", "unowned_shards", "Shards that no dispatcher holds."),
                ("oldest_snapshot_age_seconds", "snapshot_age", "How long vacuum has been held back."),
            )
        ]

    async def _silence(self) -> Families:
        silent = sum((await self._store.on_each(schedule_reads.count_silent)).values())
        return [
            GaugeMetricFamily("duetime_silent_schedules", "Schedules that have stopped succeeding.", silent)
        ]

    async def _stuck(self) -> Families:
        status, survey = await presence.status(self._store), await self._backend.views.survey(None)
        types, heads = findings.count_unhandled(status, survey), await blocked.read(self._store, None)
        return [
            GaugeMetricFamily("duetime_unhandled_types", "Types of due jobs that no executor knows.", types),
            GaugeMetricFamily("duetime_blocked_sequences", "Sequences that a dead job blocks.", len(heads)),
        ]

    async def _kafka(self) -> Families:
        served = await self._store.on_each(presence.served_lanes)
        busy = {lane for some in served.values() for lane, executors in some.items() if executors}
        lanes = sorted({lane for some in served.values() for lane in some}, key=lambda lane: lane not in busy)
        del lanes[max(len(busy), 3 * MOST_QUEUES) :]
        up = GaugeMetricFamily("duetime_kafka_reachable", "Whether the API can read the lanes' offsets.")
        lag = GaugeMetricFamily(
            "duetime_kafka_lag_records", "Hints that no executor has tried yet.", labels=["queue", "urgency"]
        )
        try:
            for lane, topic in (await topics.inspect(self._backend.settings, lanes)).by_lane.items():
                lag.add_metric(lane, topic.lag)
        except Unavailable:
            up.add_metric([], 0)
        else:
            up.add_metric([], 1)
        return [up, lag]


class _Source:
    """One measurement.

    Each is made separately, so that one that fails or is slow does not affect the others.
    """

    def __init__(self, measure: Callable[[], Awaitable[Families]]) -> None:
        self._measure, self._cached = measure, Cached(self._take)
        self._task: asyncio.Task[None] | None = None
        self._latest: tuple[float, Families] = (-math.inf, [])

    def refresh(self) -> asyncio.Task[None]:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._cached.get())
        return self._task

    def families(self) -> Families:
        measured_at, families = self._latest
        return families if time.monotonic() - measured_at < _STALE_AFTER else []

    async def _take(self) -> None:
        try:
            families = await self._measure()
        except Exception as error:
            if not isinstance(error, DuetimeError):
                log.exception("A metric cannot be measured.")
            families = []
        self._latest = time.monotonic(), families


def _shown(survey: Survey) -> list[QueueRecord]:
    """Chooses the queues that get gauges, since producers can name any number.

    These are all that have an executor, and those with the most lag among the rest.
    """
    served = [queue for queue in survey.queues.values() if queue.executors]
    others = [queue for queue in survey.queues.values() if not queue.executors]
    return served + sorted(others, key=lambda queue: -queue.lag_seconds)[:MOST_QUEUES]


def _gauge(name: str, description: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"duetime_{name}", description, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
