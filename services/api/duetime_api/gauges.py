"""Metrics of the whole installation. The API exports them, so that they outlive dispatchers and executors."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from duetime.errors import Unavailable
from duetime.store import schedules
from duetime_api.backend import Backend
from duetime_api.cache import Cached


class Gauges(Collector):
    """What cannot be measured is left out, rather than shown as it last was."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._silent = Cached(lambda: backend.store.on_each(schedules.count_silent))
        self._families: list[GaugeMetricFamily] = []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._families

    async def measure(self) -> None:
        try:
            queues, silent = (await self._backend.survey.get()).queues, await self._silent.get()
        except Unavailable:
            self._families = []
            return
        lag = GaugeMetricFamily(
            "duetime_queue_lag_seconds", "The age of the oldest due job.", labels=["queue"]
        )
        dead = GaugeMetricFamily(
            "duetime_dead_jobs", "Jobs that wait to be replayed or cancelled.", labels=["queue"]
        )
        for name, queue in queues.items():
            lag.add_metric([name], queue.lag_seconds)
            dead.add_metric([name], queue.dead)
        description = "Schedules that have stopped succeeding."
        self._families = [
            lag,
            dead,
            GaugeMetricFamily("duetime_silent_schedules", description, sum(silent.values())),
        ]
