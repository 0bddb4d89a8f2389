"""Keeps history's partitions made ahead, and removes what has outlived the retention period."""

import logging
from collections.abc import Callable
from datetime import date
from uuid import UUID

from duetime._wire.ids import FIRST_ID
from duetime_core.db.bookmark import Bookmark
from duetime_core.db.database import Database, make_partitions
from duetime_core.jobs import auto_keys, dead_retention, retention
from duetime_core.schedules import backfills

EVERY = 60.0
_RETRY_AFTER = 5.0
_BETWEEN_BATCHES = 0.02

log = logging.getLogger("duetime.dispatcher")


class Retention:
    """`is_ours` picks one dispatcher for the work. Two at once waste effort and do no harm."""

    def __init__(self, database: Database, kept_for: float, is_ours: Callable[[], bool]) -> None:
        self._database, self._kept_for, self._is_ours = database, kept_for, is_ours
        self._day: date | None = None
        self._after: UUID | None = None
        """How far that day's keys have been freed. None when all are."""
        self._was_held_up = False
        self._auto_keys = Bookmark()

    async def step(self) -> float:
        if not self._is_ours():
            return 1
        await make_partitions(self._database)
        if await auto_keys.expire(self._database, self._auto_keys):
            return _BETWEEN_BATCHES
        if await retention.expire_skips(self._database, self._kept_for):
            return _BETWEEN_BATCHES
        if partition := await retention.oldest_expired(self._database, self._kept_for):
            return await self._remove(partition)
        await backfills.expire(self._database, self._kept_for)
        return EVERY

    async def _remove(self, partition: retention.Partition) -> float:
        where = {"database": self._database.name}
        if partition.day != self._day:
            self._day, self._after, self._was_held_up = partition.day, FIRST_ID, False
        if self._after is not None:
            await retention.note_successes(self._database, partition.day, self._after)
            self._after = await retention.free_keys(self._database, partition.day, self._after)
        elif await retention.drop(self._database, partition):
            log.info("Dropped the history of %s.", partition.day, extra=where)
            self._day = None
        else:
            if not self._was_held_up:
                log.warning("The history of %s waits for an open transaction.", partition.day, extra=where)
            self._was_held_up = True
            return _RETRY_AFTER
        return _BETWEEN_BATCHES


class DeadRetention:
    """With no `kept_for`, a dead job's age is no reason to discard it."""

    def __init__(self, database: Database, kept_for: float | None, is_ours: Callable[[], bool]) -> None:
        self._database, self._kept_for, self._is_ours = database, kept_for, is_ours

    async def step(self) -> float:
        if not self._is_ours():
            return 1
        count = await dead_retention.discard_superseded(self._database)
        if self._kept_for and (old := await dead_retention.discard_expired(self._database, self._kept_for)):
            where = {"database": self._database.name}
            log.info("Discarded %d dead jobs that were older than DUETIME_DEAD_RETENTION.", old, extra=where)
            count += old
        return _BETWEEN_BATCHES if count >= dead_retention.BATCH else EVERY
