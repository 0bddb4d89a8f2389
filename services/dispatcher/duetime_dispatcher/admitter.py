"""Admits the parked jobs of the limits whose shards this dispatcher holds."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from duetime.errors import Unavailable
from duetime_core.db.cluster import Store
from duetime_core.db.database import Database
from duetime_core.flow import admission, limits, parking, permits
from duetime_core.flow.limits import Limit
from duetime_core.runtime.loops import Alarm

POLL = 0.1
"""A notice says when a job is parked or a permit comes back. The poll covers a lost notice, and an ended hold."""
IDLE_POLL = 0.25

_ADOPT_AGAIN_AFTER = 1.0
"""A start that was under way when a limit was made has committed by then."""


@dataclass(slots=True)
class _Served:
    limit: Limit
    adopt_at: list[float]
    turns: admission.Turns = field(default_factory=admission.Turns)
    admit_at: float = 0.0


class Admitter:
    """It serves the limits whose home is `home`, so that a database that falls silent holds up no other's for long.

    Two admitters on one limit only waste effort.
    """

    def __init__(self, store: Store, home: Database, holds: Callable[[int], bool]) -> None:
        self._store, self._home, self._holds = store, home, holds
        self.alarm = Alarm()
        self._version: str | None = None
        self._limits: dict[str, Limit] = {}
        self._served: dict[str, _Served] = {}
        self._by_type: dict[str, _Served] = {}
        self._poll_at = 0.0

    def hear(self, type: str) -> None:
        if served := self._by_type.get(type):
            served.admit_at = 0.0
            self.alarm.ring()

    async def step(self) -> float:
        if time.monotonic() >= self._poll_at:
            await self._poll()
        for served in self._served.values():
            if served.admit_at <= time.monotonic():
                await self._admit(served)
        return min([self._poll_at, *(each.admit_at for each in self._served.values())]) - time.monotonic()

    async def _poll(self) -> None:
        if (version := await parking.rules_version(self._home)) != self._version:
            self._limits, self._version = await limits.read(self._store), version
        self._served = {
            name: self._serve(each) for name, each in self._limits.items() if self._holds(each.shard)
        }
        self._by_type = {type: each for each in self._served.values() for type in each.limit.types}
        if self._served:
            for types in (await self._store.on_each(permits.busy_types)).values():
                for type in types & self._by_type.keys():
                    self._by_type[type].admit_at = 0.0
        self._poll_at = time.monotonic() + (POLL if self._served else IDLE_POLL)

    def _serve(self, limit: Limit) -> _Served:
        served = self._served.get(limit.name)
        if served is None or served.limit.types != limit.types:
            return _Served(limit, adopt_at=[0.0, time.monotonic() + _ADOPT_AGAIN_AFTER])
        served.limit = limit
        return served

    async def _admit(self, served: _Served) -> None:
        if served.adopt_at and served.adopt_at[0] <= time.monotonic():
            await self._store.on_each(partial(permits.adopt_running, limit=served.limit))
            del served.adopt_at[0]
        served.admit_at, wait = (
            math.inf,
            POLL,
        )  # A notice that comes during the admission brings it forward again.
        # The other loops report an outage, and the next admission leaves that database out.
        with contextlib.suppress(Unavailable):
            wait = await admission.admit(self._store, served.limit, served.turns)
        if any(database.address.pooled for database in self._store.databases):
            wait = min(wait, permits.poll_gap(time.monotonic() - served.turns.admitted_at))
        served.admit_at = min(served.admit_at, time.monotonic() + wait, *served.adopt_at)
