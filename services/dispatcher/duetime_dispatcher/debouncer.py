"""Merges the debounced submits that `enqueue` made, and lets a successor replace a job that has failed."""

from collections.abc import Awaitable, Callable
from uuid import UUID

from duetime_core.db.database import Database
from duetime_core.db.notices import Notifier
from duetime_core.flow import debounce

POLL = 0.1
STUCK_POLL = 1.0
"""That look reads the successor of every running job."""


class Debouncer:
    """Goes round the keys that `find` gives, so that a flood on one key does not keep the others waiting."""

    def __init__(
        self,
        database: Database,
        notifier: Notifier,
        find: Callable[[Database, str], Awaitable[dict[str, UUID]]],
        poll: float,
    ) -> None:
        self._database, self._notifier, self._find, self._poll = database, notifier, find, poll
        self._after, self._more = "", False

    async def step(self) -> float:
        if not (keys := await self._find(self._database, self._after)):
            self._after, more, self._more = "", self._more, False
            return 0 if more else self._poll
        *_, self._after = keys
        merged = await debounce.merge(self._database, keys)
        self._notifier.tell(merged.due)
        self._more |= merged.more
        return 0
