"""Renews leases and stops handlers, on a thread of its own so that a blocked event loop stops neither."""

import asyncio
import contextlib
import logging
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import uvloop

from duetime_core.db.address import Address
from duetime_core.db.database import Database
from duetime_core.jobs import starts
from duetime_core.runtime.loops import Alarm, Loops, Step
from duetime_core.settings import Settings
from duetime_executor import metrics
from duetime_executor.leases.held import HeldAttempt, Lease, Leases
from duetime_executor.leases.watchdog import Watchdog

# These are fractions of the lease's length, counted from the last successful renewal.
RENEW_AT = 1 / 3
STOP_AT = 0.8
EXIT_AT = 0.96

STUCK_AFTER = 4.5
"""Seconds that a handler has to stop. With a shorter lease it has one lease."""

_DROP_AT_ONCE = 50
"""Leases whose jobs have all ended are gathered for a while, so that short jobs need few heartbeats."""
_GUARD_EVERY = 0.05
_GUARD_RESTS = 1.0
"""While no handler runs. The next one to start wakes it."""
_TO_STOP = 1.0

log = logging.getLogger("duetime.executor")


class Heartbeat:
    """`give_up` is called, on the heartbeat's thread, with an attempt that still runs long after it was stopped."""

    def __init__(
        self, settings: Settings, executor: str, leases: Leases, give_up: Callable[[HeldAttempt], object]
    ) -> None:
        self._urls, self._lease = settings.database_urls, settings.lease
        self._executor, self._leases, self._give_up = executor, leases, give_up
        self.watchdog = Watchdog(self._exit_deadline)
        self.loops = Loops()
        self._thread = threading.Thread(target=self._main, name="heartbeat", daemon=True)
        self._stopping: Future[None] = Future()
        self._guard_alarm = Alarm()
        self._wake_guard: Callable[[], object] | None = None
        """It is set while the guard rests."""
        self._was_busy = False

    def start(self, also: dict[str, Step]) -> None:
        """`also` are further loops, by name, that must run while the event loop is blocked."""
        self._also = also
        self._thread.start()

    def stop(self) -> None:
        """Ends the thread.

        Call it once no handler runs. A loop that is left running can call into the interpreter during
        shutdown, and crash it.
        """
        self._stopping.set_result(None)
        self._thread.join(_TO_STOP)
        self.watchdog.update()

    def may_run(self, lease: Lease) -> bool:
        return not lease.lost and time.monotonic() < lease.renewed_at + STOP_AT * self._lease

    def cover(self, lease: Lease) -> None:
        """Call it once handlers are listed in the lease."""
        self.watchdog.cover(lease.renewed_at + EXIT_AT * self._lease)
        self._was_busy = True
        if wake := self._wake_guard:
            self._wake_guard = None
            with contextlib.suppress(RuntimeError):  # Its thread has ended.
                wake()

    def _main(self) -> None:
        try:
            uvloop.run(self._keep())
        except BaseException:
            log.exception("Leases can no longer be kept.")
            os._exit(1)

    async def _keep(self) -> None:
        # Short enough for a second try on a new connection before handlers must stop.
        timeout = min(self._lease / 4, 5)
        databases = [Database(Address(url), connections=1, timeout=timeout) for url in self._urls]
        async with self.loops:
            self.loops.run("guard", self._guard, self._guard_alarm)
            for name, step in self._also.items():
                self.loops.run(name, step)
            for database in databases:
                self.loops.run(f"heartbeat {database.name}", partial(self._beat, database))
            await asyncio.wrap_future(self._stopping)
        for database in databases:
            database.close()

    async def _beat(self, database: Database) -> float:
        """Sends one heartbeat.

        Heartbeats are more frequent than renewals need, because the answer also says which jobs to interrupt.
        """
        held = {
            token: lease
            for token, lease in self._leases.copy().items()
            if lease.database.name == database.name
        }
        sent = time.monotonic()
        if len(held) >= _DROP_AT_ONCE or any(
            lease.unsettled or sent - lease.renewed_at >= RENEW_AT * self._lease for lease in held.values()
        ):
            drop = {token for token, lease in held.items() if not lease.unsettled}
            old = (
                token for token, lease in held.items() if sent - lease.renewed_at >= RENEW_AT * self._lease
            )
            renew = [token for token in old if token not in drop and not held[token].lost]
            ended = [token for token in drop if not held[token].must_expire]
            lost, interrupted = await starts.heartbeat(database, self._executor, self._lease, renew, ended)
            metrics.stale_writes.inc(len(lost))
            for token in renew:
                if token in lost:
                    held[token].lost = True
                else:
                    held[token].renewed_at = sent
            for token in drop:
                self._leases.pop(token, None)
            for lease in held.values() if interrupted else ():
                for id in interrupted:
                    if attempt := lease.running.get(str(id)):
                        attempt.stop("interrupted")
        return min(self._lease / 20, 1)

    async def _guard(self) -> float:
        # Before the look, so that a handler which the look misses is sure to wake it.
        self._wake_guard = partial(asyncio.get_running_loop().call_soon_threadsafe, self._guard_alarm.ring)
        is_busy, self._was_busy = self._was_busy, False
        now = time.monotonic()
        for lease in self._leases.copy().values():
            attempts = lease.running.copy().values()
            is_busy |= bool(attempts)
            if not self.may_run(lease) and (unstopped := [a for a in attempts if a.stop_reason is None]):
                log.warning("Stopping %d jobs, as their lease could not be renewed.", len(unstopped))
                for attempt in unstopped:
                    attempt.stop("released")
            for attempt in attempts:
                if attempt.deadline <= now:
                    attempt.stop("timed_out")
                if attempt.stopped_at + min(self._lease, STUCK_AFTER) <= now:
                    attempt.stopped_at = math.inf
                    self._give_up(attempt)
        self.watchdog.update()
        if not is_busy:
            return _GUARD_RESTS
        self._wake_guard = None
        return _GUARD_EVERY

    def _exit_deadline(self) -> float:
        renewals = (lease.renewed_at for lease in self._leases.copy().values() if lease.running)
        return min(renewals, default=math.inf) + EXIT_AT * self._lease
