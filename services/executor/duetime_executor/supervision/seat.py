"""One of `--processes`: the worker that takes its jobs, and those before it that are finishing theirs."""

import logging
import time
from collections.abc import Callable

from duetime_executor.processes import messages
from duetime_executor.processes.child import NO_DATABASE
from duetime_executor.processes.options import Options
from duetime_executor.supervision.supervised import Worker

BLOCKED_AFTER = 1.0
"""A worker whose event loop is silent for this long gets a stand-in."""

_LONGEST_PATIENCE = 30.0
_PATIENCE_LASTS = 600.0
_LONGEST_RETRY = 5.0
# Each worker takes memory. With this many, recycling waits; then the oldest must drain; then none is added.
_NO_RECYCLING, _CROWDED, _FULL = 3, 6, 8

log = logging.getLogger("duetime.executor")


class Seat:
    def __init__(self, options: Options, on_leaving: Callable[[], None]) -> None:
        self._options, self._on_leaving = options, on_leaving
        self.workers: list[Worker] = []
        self.failed_starts = 0
        """In a row, for another reason than a database that is away."""
        self._retry = self._start_at = 0.0
        self._patience, self._patient_until = BLOCKED_AFTER, 0.0

    def serving(self) -> list[Worker]:
        return [worker for worker in self._responsive() if worker.ready]

    def tend(self) -> None:
        """Keeps one worker that takes jobs, with as much of the concurrency as the others leave."""
        self._learn_patience()
        responsive = self._responsive()
        for stand_in in responsive[1:]:
            stand_in.retire()
        if len(self.workers) >= _CROWDED:
            self.workers[0].drain()
        if not responsive and len(self.workers) < _FULL and time.monotonic() >= self._start_at:
            self._add_worker()
        for worker in self._responsive():
            taken = sum(self._in_use(other) for other in self.workers if other is not worker)
            worker.give_room(messages.Room(taken, may_recycle=len(self.workers) < _NO_RECYCLING))
            if worker.ready:
                self.failed_starts, self._retry = 0, 0.0

    def remove(self, worker: Worker) -> None:
        self.workers.remove(worker)
        if worker.ready:
            # It may have held a port or a lock that kept its replacements from starting.
            self.failed_starts, self._retry, self._start_at = 0, 0.0, 0.0
        elif not worker.leaving:
            self._wait_to_retry()
            self.failed_starts += worker.child.status != NO_DATABASE

    def _add_worker(self) -> None:
        if blocked := [worker for worker in self.workers if not worker.leaving]:
            log.warning("Process %d is blocked. Starting another to take new jobs.", blocked[-1].child.pid)
        try:
            self.workers.append(Worker(self._options, self._on_leaving))
        except OSError as error:  # Out of memory, processes or descriptors, which may pass.
            log.error("Cannot start a process: %s", error)
            self._wait_to_retry()

    def _wait_to_retry(self) -> None:
        self._retry = min(max(2 * self._retry, 0.25), _LONGEST_RETRY)
        self._start_at = time.monotonic() + self._retry

    def _responsive(self) -> list[Worker]:
        return [worker for worker in self.workers if not worker.leaving and worker.silence < self._patience]

    def _in_use(self, worker: Worker) -> int:
        """A blocked worker runs the handler that blocks it. Its last count says little, as those jobs only wait."""
        return 1 if worker.silence >= self._patience else worker.status.busy

    def _learn_patience(self) -> None:
        """Where handlers block the loop and then go on, a stand-in each time would only waste process starts."""
        now = time.monotonic()
        for worker in self.workers:
            if worker.longest_silence >= BLOCKED_AFTER:
                self._patience = min(max(self._patience, 2 * worker.longest_silence), _LONGEST_PATIENCE)
                self._patient_until = now + _PATIENCE_LASTS
            worker.longest_silence = 0
        if now >= self._patient_until:
            self._patience = BLOCKED_AFTER
