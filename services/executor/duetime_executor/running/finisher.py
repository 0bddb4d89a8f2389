"""Stores one database's outcomes in batches. Their leases are renewed until it has."""

import contextlib
import logging
from collections import Counter
from collections.abc import Callable
from operator import attrgetter

from duetime._wire.lanes import Lane
from duetime.errors import Unavailable
from duetime_core.db.database import Database
from duetime_core.db.notices import Due, Notifier, wake_admitters
from duetime_core.jobs import finishes
from duetime_core.jobs.outcomes import Outcome
from duetime_core.runtime.batcher import Batcher
from duetime_core.telemetry.activity import note_outcomes
from duetime_executor import metrics
from duetime_executor.leases.held import Leases

BATCH = 2000
GAP = 0.02
"""Slots are free as soon as their handlers return, so outcomes can wait this long for company."""
GAP_PER_PERMIT = 0.0002
"""A permit or a turn is not free until its outcome is stored. So a few such outcomes hardly wait, and many still do."""

log = logging.getLogger("duetime.executor")


class Finisher:
    def __init__(
        self,
        database: Database,
        leases: Leases,
        stored: Callable[[], None],
        hear: Callable[[Due], None],
        can_start: Callable[[Lane, str], bool],
    ) -> None:
        self._database, self._leases, self._stored = database, leases, stored
        self._notifier = Notifier(database)
        self._hear, self._can_start = hear, can_start
        self.batcher = Batcher(self._write, self._refuse, most=BATCH, gap=GAP)

    async def _write(self, outcomes: list[Outcome]) -> None:
        result = await finishes.finish(self._database, outcomes)
        for token, count in Counter(map(attrgetter("token"), outcomes)).items():
            if lease := self._leases.get(token):
                lease.unsettled -= count
        note_outcomes(result)
        if result.stale:
            metrics.stale_writes.inc(result.stale)
            log.warning(
                "%d outcomes were refused: already stored, or their lease had moved on.", result.stale
            )
        self._notifier.tell(result.waiting)
        self._stored()
        is_awaited = result.freed or result.heads
        self.batcher.gap = min(GAP, GAP_PER_PERMIT * len(outcomes)) if is_awaited else GAP
        if result.heads:
            self._hear(result.heads.due)  # There may be no notice, and behind a pooler none is heard.
            with contextlib.suppress(Unavailable):  # The outcomes are stored, and must not be sent again.
                await result.heads.announce(self._database, self._can_start)
        if result.freed:
            await wake_admitters(self._database, result.freed)

    def _refuse(self, outcome: Outcome, error: Exception) -> None:
        """Gives up on an outcome.

        Once the other jobs of its lease are done, the lease is left to expire, and the sweep takes the job
        back.
        """
        log.error("An outcome cannot be stored: %r", error, extra={"job_id": str(outcome.id)})
        if lease := self._leases.get(outcome.token):
            lease.must_expire = True
            lease.unsettled -= 1
