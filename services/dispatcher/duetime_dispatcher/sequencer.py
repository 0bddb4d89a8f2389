"""Gives sequences their next turn.

The statement that finishes a job mostly does so itself. This covers all the rest: a new sequence, one that looked
empty, a next job that was locked, a cancel, an expiry and a schedule's job.
"""

from duetime_core.db.bookmark import Bookmark
from duetime_core.db.database import Database
from duetime_core.flow import sequences

POLL = 0.1


class Sequencer:
    def __init__(self, database: Database) -> None:
        self._database, self._wakeups = database, Bookmark()

    async def step(self) -> float:
        more_runs = await sequences.place_due_runs(self._database)
        passed = await sequences.pass_turns(self._database, self._wakeups)
        return 0 if more_runs or passed.more else POLL
