"""The jobs to which one statement has given their turn in a sequence. They get no hint, so someone must be told."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime

from duetime._wire.lanes import Lane, Urgency
from duetime_core.db import notices
from duetime_core.db.database import Database


class Heads:
    """It takes the column `new_heads`."""

    def __init__(self, groups: Iterable[tuple[str, Urgency, str, str | None, datetime, int]] = ()) -> None:
        self.due = notices.Due()
        self._startable: Counter[tuple[Lane, str]] = Counter()
        self._limited: set[str] = set()
        for queue, urgency, type, parked_for, run_at, count in groups:
            if parked_for is None:
                self.due.add(lane := Lane(queue, urgency), run_at)
                self._startable[lane, type] += count
            elif parked_for == "limit":
                self._limited.add(type)

    def __bool__(self) -> bool:
        return bool(self.due or self._limited)

    async def announce(
        self, database: Database, can_start: Callable[[Lane, str], bool] = lambda *_: False
    ) -> None:
        """A lone head that the caller `can_start` is left to it. Waking every executor would cost more than the job."""
        if self.due and not (self._startable.total() == 1 and can_start(*next(iter(self._startable)))):
            await notices.wake_executors(database, self.due)
        if self._limited:
            await notices.wake_admitters(database, self._limited)
