"""Takes back the jobs of executors that have stopped renewing their leases, and ends expired jobs."""

import logging
import time

from duetime.store import Database, sweeps
from duetime.store.bookmark import Bookmark
from duetime.store.notices import Notifier
from duetime.telemetry import metrics

POLL = 0.5
GRACE = 2.0
"""After an outage every lease may have expired. Executors get this long to store the outcomes they hold."""

log = logging.getLogger("duetime.dispatcher")


class Sweeper:
    def __init__(self, database: Database, notifier: Notifier) -> None:
        self._database, self._notifier = database, notifier
        self._leases, self._jobs = Bookmark(), Bookmark()
        self._in_touch_since: float | None = None

    async def step(self) -> float:
        since, self._in_touch_since = self._in_touch_since, None  # Stays so if this pass fails.
        began = time.monotonic()
        expired = await sweeps.end_expired(self._database, self._jobs)
        if expired:
            metrics.finished.labels("skipped").inc(expired)
        if since is None or time.monotonic() - began > GRACE:
            since = time.monotonic()
        more = time.monotonic() - since >= GRACE and await self._take_back()
        self._in_touch_since = since
        return 0 if more or expired == sweeps.JOBS_AT_ONCE else POLL

    async def _take_back(self) -> bool:
        finished, more = await sweeps.take_back(self._database, self._leases)
        self._notifier.tell(finished.waiting)
        for outcome, count in finished.stored.items():
            metrics.finished.labels(outcome).inc(count)
        if finished.stored:
            log.warning("Took back %d jobs whose lease had expired.", finished.stored.total())
        return more
