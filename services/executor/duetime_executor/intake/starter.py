"""Fills free slots with jobs from one database."""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime

from duetime._wire.lanes import Lane
from duetime.errors import Unavailable
from duetime_core.db import ramp
from duetime_core.db.database import Database, Row
from duetime_core.db.notices import Due, wake_executors
from duetime_core.jobs import starts
from duetime_core.jobs.starts import Start
from duetime_core.runtime.loops import Alarm
from duetime_executor.intake.lane_reader import LaneReader
from duetime_executor.intake.priority import LanePriority
from duetime_executor.intake.shifts import Shifts
from duetime_executor.leases.held import Lease, Leases
from duetime_executor.processes.board import StartLog
from duetime_executor.running import finisher
from duetime_executor.running.finisher import Finisher
from duetime_executor.running.runner import AT_ONCE, Runner

BATCH = 1000

_IDLE = 1.0

log = logging.getLogger("duetime.executor")


class Starter:
    """`share` is the most slots that one start may set aside, so that a silent database cannot hold them all."""

    def __init__(
        self,
        database: Database,
        runner: Runner,
        leases: Leases,
        executor: str,
        lease: float,
        share: int,
        start_log: StartLog,
    ) -> None:
        self._database, self._runner, self._leases = database, runner, leases
        self._executor, self._lease, self._most = executor, lease, min(share, BATCH)
        self._log = start_log
        self.readers: dict[Lane, LaneReader] = {}
        self._priority = LanePriority([])
        self._unanswered: Lease | None = None
        self._blocked = False
        self.shifts = Shifts(executor)
        self.alarm = Alarm()
        self.finisher = Finisher(database, leases, self._unblock, self.hear, self._can_start)
        self.open = True
        runner.on_free.append(self._unblock)

    def serve(self, reader: LaneReader) -> None:
        self.readers[reader.lane] = reader
        self._priority = LanePriority(list(self.readers))

    def hear(self, due: Due) -> None:
        for lane in due.keys() & self.readers.keys():
            self.readers[lane].expect(due[lane])
            self.alarm.ring()

    def _can_start(self, lane: Lane, type: str) -> bool:
        return self.open and lane in self.readers and type in self._runner.types and self._runner.free() > 0

    async def closed(self) -> None:
        """Takes no more work, and waits for the answer to a start that is under way."""
        self.open = False
        while self._unanswered:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    async def step(self) -> float:
        try:
            return await self._step()
        except Unavailable:
            for reader in self.readers.values():
                reader.drop_hints()
            raise

    async def _step(self) -> float:
        if self._unanswered:
            await self._recover(self._unanswered)
        if self._database.failed_at:
            with ramp.ahead():
                await self._database.sync_clock()
        free = min(self._runner.free(), self._most)
        self._blocked = free <= 0 or len(self.finisher.batcher) >= finisher.BATCH
        now = self._database.clock.time()
        if (
            self._blocked and self._runner.running()
        ):  # Not if another database's start has only set room aside.
            self.shifts.note_full(now)
        if self._blocked or not self.open:
            return _IDLE
        if not (ready := [lane for lane, reader in self.readers.items() if reader.has_work(now)]):
            return min(_IDLE, *(reader.next_work() - now for reader in self.readers.values()))
        lane, limit = self._priority.choose(ready, free)
        start = Start(lane, self._executor, self._lease, types=self._runner.types)
        lease = self._unanswered = self._leases[start.token] = Lease(self._database, start, self._log)
        with self._runner.reserving(limit), ramp.ahead():
            rows = await self.readers[lane].take(start, limit)
        await self._launch(lease, rows)
        self._priority.took(lane, len(rows), ready)
        if len(rows) == free:
            await self._note_full(self.readers[lane], rows[-1]["due"])
        with ramp.ahead():
            await self.readers[lane].look_ahead(start.types)
        return 0

    async def _note_full(self, reader: LaneReader, due: float) -> None:
        """Its peers would otherwise join in only as their shifts came."""
        now = self._database.clock.time()
        is_news = not self.shifts.was_full(now)
        self.shifts.note_full(now)
        if is_news and self.shifts.peers > 1 and reader.wants_help:
            with contextlib.suppress(Unavailable):
                await wake_executors(self._database, Due({reader.lane: datetime.fromtimestamp(due, UTC)}))

    async def _recover(self, lease: Lease) -> None:
        """Looks up a start by its token, because it may have committed although its answer never came."""
        sent = time.monotonic()
        with ramp.ahead():
            rows = await starts.recover(self._database, lease.start)
        lease.renewed_at, lease.lost = sent, False
        if rows:
            log.info("Recovered %d jobs whose start was not answered.", len(rows))
        await self._launch(lease, rows)

    async def _launch(self, lease: Lease, rows: list[Row]) -> None:
        if rows:
            # The first listener gets the room that comes free, so the other databases go ahead of this one.
            self._runner.on_free.remove(self._unblock)
            self._runner.on_free.append(self._unblock)
            if len(rows) > AT_ONCE:  # Or the first few outcomes would take a statement to themselves.
                self.finisher.batcher.expect_many()
            await self._runner.launch(lease, rows, self.finisher.batcher.add)
        else:
            del self._leases[lease.start.token]
        self._unanswered = None

    def _unblock(self) -> None:
        if self._blocked and self._runner.free() > 0:
            self.alarm.ring()
