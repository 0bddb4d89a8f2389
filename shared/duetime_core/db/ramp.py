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
    refusal: NotConnected | None = None
    """Set if it ended with a failed login."""


class Ramp:
    def __init__(self, connections: int) -> None:
        self._connections = connections
        self._spell = Spell(asyncio.Semaphore(connections))
        self._first_turn_at = -math.inf

    async def take_turn(self) -> Spell:
        """The caller releases one of its `turns` afterwards. Those who waited behind a failed login fail too."""
        while True:
            spell = self._spell
            await spell.turns.acquire()
            if spell is self._spell:
                return spell
            spell.turns.release()  # This wakes the next who waits there.
            if spell.refusal:
                raise NotConnected(*spell.refusal.args)

    def start_over(self, spell: Spell, loss: Exception) -> bool:
        """False if that spell has ended already, so that the loss says nothing about newer connections."""
        if spell is not self._spell:
            return False
        loop, turns = asyncio.get_running_loop(), asyncio.Semaphore(0)
        spell.refusal = loss if isinstance(loss, NotConnected) else None
        self._spell = Spell(turns)
        self._first_turn_at = at = max(loop.time(), self._first_turn_at + STEP)
        for step in range(self._connections):
            loop.call_at(at + STEP * step, turns.release)
        return True
