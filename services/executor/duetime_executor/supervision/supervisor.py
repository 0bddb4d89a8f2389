"""The executor's first process. It keeps workers running, and takes back the jobs of one that ends.

It imports neither the app nor the settings, so it stays small, and no handler can hold it up.
"""

import asyncio
import logging
import math
import os
import signal
import socket
import time
from collections.abc import Coroutine
from typing import Any

from duetime_core.runtime import orphans
from duetime_core.runtime.http import Server
from duetime_core.runtime.loops import Alarm, Loops
from duetime_core.telemetry import logs
from duetime_executor.leases.watchdog import EXIT_STATUS
from duetime_executor.processes import messages
from duetime_executor.processes.options import AFTER_DRAIN, Options
from duetime_executor.supervision.probes import Probes
from duetime_executor.supervision.records import Records
from duetime_executor.supervision.seat import Seat
from duetime_executor.supervision.supervised import Worker

TO_TAKE_BACK = 1.0
"""The time that the supervisor allows itself after its last worker has ended."""

_TICK = 0.1
_WATCH_EVERY = 0.25
"""For a worker that serves. Its exit is seen at once, unless a process that it forked holds its channel open."""
_MOST_FAILED_STARTS = 3

log = logging.getLogger("duetime.executor")


async def supervise(options: Options, listener: socket.socket) -> int:
    """Gives the exit status."""
    async with Loops() as loops:
        return await Supervisor(options, loops).run(listener)


class Supervisor:
    def __init__(self, options: Options, loops: Loops) -> None:
        self._options, self._loops = options, loops
        self._seat_is_free = Alarm()
        self._seats = [Seat(options, self._seat_is_free.ring) for _ in range(options.processes)]
        self._stopping = asyncio.Event()
        self._probes = Probes(self._seats, self._stopping)
        self._records: Records | None = None
        self._followed: dict[Worker, asyncio.Task[None]] = {}
        self._status = 0
        self._tended_at = time.monotonic()
        self._interrupted_at: float | None = None

    async def run(self, listener: socket.socket) -> int:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._stopping.set)
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, self._interrupt)
        self._loops.run("workers", self._tend, self._seat_is_free)
        server = Server(self._probes.app, listener)
        serving = self._loops.spawn("http", server.serve(sockets=[]))
        while not self._stopping.is_set() and not self._has_started():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        if not self._stopping.is_set():
            log.info("Listening on %s:%d.", *listener.getsockname()[:2])
        await self._stopping.wait()
        await self._drain()
        server.should_exit = server.force_exit = True
        await serving
        return self._status

    def _interrupt(self) -> None:
        """The first Ctrl-C begins the drain, and the second ends it."""
        now = time.monotonic()
        if self._interrupted_at is None:
            self._interrupted_at = now
            self._stopping.set()
            log.info("Stopping. Press Ctrl-C again to stop running jobs at once, and hand them back.")
        elif (
            now - self._interrupted_at > 1
        ):  # A wrapper may pass on the Ctrl-C that the terminal has sent too.
            for worker in self._workers():
                worker.kill_at = now

    async def _drain(self) -> None:
        deadline = time.monotonic() + self._options.drain + AFTER_DRAIN
        for worker in self._workers():
            worker.drain()
        while self._workers() and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        if self._followed:
            await asyncio.wait(self._followed.values(), timeout=TO_TAKE_BACK - 0.3)
        if self._records:
            self._records.failures.summarise()
            self._records.close()

    async def _tend(self) -> float:
        now = time.monotonic()
        passed, self._tended_at = min(now - self._tended_at, _TICK), now
        # The first worker starts alone, so that a mistake in the settings or the app is reported once.
        for seat in self._seats if self._records else self._seats[:1]:
            if not self._stopping.is_set():
                seat.tend()
            for worker in seat.workers:
                worker.silence += passed if worker.ready else 0
                if worker not in self._followed:
                    self._follow(worker, self._see_through(seat, worker))
        if self._records and self._records.uncounted and (serving := self._serving()):
            serving[0].tell(messages.CountOutcomes(dict(self._records.uncounted)))
            self._records.uncounted.clear()
        orphans.reap(spared={worker.child.pid for worker in self._workers()})
        return _TICK

    def _follow(self, worker: Worker, work: Coroutine[Any, Any, None]) -> None:
        self._followed[worker] = self._loops.spawn(f"worker {worker.child.pid}", work)
        self._followed[worker].add_done_callback(lambda _: self._followed.pop(worker))

    async def _see_through(self, seat: Seat, worker: Worker) -> None:
        """A worker's whole life."""
        watching = None
        while worker.child.status is None:
            if worker.ready and not watching:
                watching = self._loops.spawn("blocked", self._open_records(worker.ready).watch(worker))
            # Its watchdog cannot end it, and its isolated processes would run on past their lease.
            if worker.ready and worker.silence > worker.ready.lease / 3 and worker.child.is_paused():
                log.error("Killing process %d, as it is paused and cannot keep its leases.", worker.child.pid)
                worker.leaving, worker.killed_for = "stuck", "was killed, as it had been paused"
                worker.child.kill()
            if time.monotonic() >= worker.kill_at:
                if not worker.drained:
                    log.warning("Killing process %d, as its time to drain is over.", worker.child.pid)
                    worker.drained = worker.cut_short = True
                worker.child.kill()
            if worker.ready and not worker.listening.done():
                usual = min(_WATCH_EVERY, worker.ready.lease / 20) if worker.kill_at == math.inf else 0.02
                await asyncio.wait([worker.listening], timeout=usual)
            else:
                await asyncio.sleep(0.01)
        if watching:
            watching.cancel()
        worker.child.kill()
        worker.child.channel.stop_receiving()
        await worker.listening
        records = worker.ready and self._open_records(worker.ready)
        seat.remove(worker)
        self._probes.keep_counts(worker)
        self._note_end(seat, worker)
        self._seat_is_free.ring()
        await worker.child.ended(worker.ready.lease if worker.ready else 0)
        if records:
            await records.take_back(worker)
        worker.close()

    def _open_records(self, ready: messages.Ready) -> Records:
        if not self._records:
            logs.configure("executor", ready.log_level, ready.log_format)
            self._records = Records(ready.database_urls)
            self._loops.run("failures", self._records.failures.step)
        return self._records

    def _note_end(self, seat: Seat, worker: Worker) -> None:
        pid, status = worker.child.pid, worker.child.status or 0
        asked_for = worker.drained or worker.killed_for or (worker.leaving and not worker.ready)
        if self._stopping.is_set():
            self._status = self._status or int(status > 0)
        elif not self._records:
            if status != 1 and status != os.EX_TEMPFAIL:  # With those, it has said why.
                log.error("duetime: The executor's process %s as it started.", worker.child.describe_exit())
            self._fail()
        elif seat.failed_starts >= _MOST_FAILED_STARTS and not any(each.ready for each in self._workers()):
            log.error("Exiting, as no process can be started.")
            self._fail()
        if not worker.ready:
            if self._records and not asked_for and not self._stopping.is_set():
                log.error("Process %d %s as it started.", pid, worker.child.describe_exit())
            return
        self._probes.replaced[(worker.leaving or "signal") if asked_for else "crashed"] += 1
        if status == EXIT_STATUS:
            cause = "a handler blocked it" if worker.silence >= 1 else "the database was out of reach"
            log.error("The watchdog ended process %d: its leases were about to run out, as %s.", pid, cause)
        elif not asked_for:
            fields = {"stack": stack} if (stack := worker.child.last_stack()) else {}
            log.error("Process %d %s.", pid, worker.child.describe_exit(), extra=fields)

    def _fail(self) -> None:
        self._status = 1
        self._stopping.set()

    def _has_started(self) -> bool:
        return self._records is not None and all(seat.serving() for seat in self._seats)

    def _workers(self) -> list[Worker]:
        return [worker for seat in self._seats for worker in seat.workers]

    def _serving(self) -> list[Worker]:
        return [worker for seat in self._seats for worker in seat.serving()]
