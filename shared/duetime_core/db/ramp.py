"""Lets a process come back to a database one connection at a time.

A login and its cold caches cost Postgres as much as thousands of jobs. If every loop of every process logged in
for itself after an outage, all of them would wait seconds for the work that one connection each does at once.
"""

import asyncio
import math
from dataclasses import dataclass

from duetime_core.db.address import NotConnected

STEP = 0.25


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
        self._pause = STEP if connections > 1 else 0
        self._first_turn_at = -math.inf

    async def take_turn(self) -> Spell:
        """The caller releases one of its `turns` afterwards. Those who waited behind a refusal share it.

        Otherwise the oldest of them would take each turn, with too little time left to log in.
        """
        while True:
            spell = self.spell
            await spell.turns.acquire()
            if spell is self.spell:
                return spell
            spell.turns.release()  # This wakes the next who waits there.
            if spell.refusal:
                raise NotConnected(spell.refusal)

    def start_over(self, loss: Exception) -> None:
        loop, turns = asyncio.get_running_loop(), asyncio.Semaphore(0)
        if isinstance(loss, NotConnected | TimeoutError):
            self.spell.refusal = str(loss) or "it did not answer in time"
        self.spell = Spell(turns)
        self._first_turn_at = at = max(loop.time(), self._first_turn_at + self._pause)
        for step in range(self._connections):
            loop.call_at(at + STEP * step, turns.release)
