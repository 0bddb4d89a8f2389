"""Lets a process come back to a database one connection at a time.

A login and its cold caches cost Postgres as much as thousands of jobs. If every loop of every process logged in
for itself after an outage, all of them would wait seconds for the work that one connection each does at once.
"""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from duetime_core.db.address import NotConnected

PAUSE = 0.25
"""Between tries of the first connection."""
STEP = 0.5

_is_ahead = ContextVar("is_ahead", default=False)


@contextmanager
def ahead() -> Iterator[None]:
    """For the one loop of a process that decides when jobs start. It waits for no turn."""
    token = _is_ahead.set(True)
    try:
        yield
    finally:
        _is_ahead.reset(token)


@dataclass(slots=True)
class Spell:
    """The time from one loss of the database to the next."""

    turns: asyncio.Semaphore
    refusal: str | None = None
    """Set if it ended with a failed login, or with silence."""


class Ramp:
    def __init__(self, connections: int) -> None:
        self._connections = connections
        self.spell = Spell(asyncio.Semaphore(connections))
        # One connection makes no crowd, and a heartbeat must try again at once.
        self._pause = PAUSE if connections > 1 else 0
        self._first_turn_at = -math.inf

    async def take_turn(self) -> Spell:
        """The caller must `end_turn`. Those who waited behind a refusal share it.

        Otherwise the oldest of them would take each turn, with too little time left to log in.
        """
        if _is_ahead.get():
            return self.spell
        while True:
            spell = self.spell
            await spell.turns.acquire()
            if spell is self.spell:
                return spell
            spell.turns.release()  # This wakes the next who waits there.
            if spell.refusal:
                raise NotConnected(spell.refusal)

    def end_turn(self, spell: Spell) -> None:
        if not _is_ahead.get():
            spell.turns.release()

    def start_over(self, loss: Exception) -> None:
        loop, turns = asyncio.get_running_loop(), asyncio.Semaphore(0)
        if isinstance(loss, NotConnected | TimeoutError):
            self.spell.refusal = str(loss) or "it did not answer in time"
        self.spell.turns.release()  # Those who wait there must move on.
        self.spell = Spell(turns)
        if self._first_turn_at <= loop.time():
            self._first_turn_at = max(loop.time(), self._first_turn_at + self._pause)
        for step in range(self._connections):
            loop.call_at(self._first_turn_at + STEP * step, turns.release)
