"""A service's process, started again whenever it ends, as Kubernetes would."""

import asyncio
import contextlib
import os
import re
import signal
import sys
import time
from pathlib import Path

from duetime_cli.local import Child
from tests.drill.priority import SERVING, STARTING, set_niceness
from tests.drill.records import Exited, Frozen, Surprise
from tests.drill.terms import WATCHDOG_STATUS
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]

_LISTENING = re.compile(r"Listening on (127\.0\.0\.1:\d+)")
_CRASH = re.compile(r"^Traceback \(most recent call last\)|Leases can no longer be kept", re.MULTILINE)
_WORKER_ENDED = re.compile(r"Process (\d+) (?:exited with status (\d+)|was ended by signal (\d+))([^\n]*)")
_WATCHDOG = re.compile(r"The watchdog ended process (\d+)")
_FAKETIME = ("usr/lib/*/faketime/libfaketimeMT.so.1", "usr/lib*/faketime/libfaketimeMT.so.1")


class Node:
    """A fault holds `lock` while it works on the node, so that no other does."""

    def __init__(self, name, arguments, environment, folder, log):
        self.name, self.service = name, arguments[0]
        self.lock = asyncio.Lock()
        self.url = None
        """Set while it serves."""
        self.proxy = self.clock = None
        self._command = [sys.executable, "-m", "duetime_cli", *arguments, "--port", "0"]
        self._environment, self._folder, self._log = environment, folder, log
        self._child = self._output = None
        self._family = set()
        """An executor's workers and their isolated processes, where its handlers run."""
        self._workers = {}
        """When each was first seen."""
        self._gone = []
        """Each member of the family that has ended, with when, and whether the executor went on unasked."""
        self._lives = 0
        self._signalled = None

    @property
    def pid(self):
        return self._child.pid

    @property
    def worker_pid(self):
        """An executor's newest."""
        return [self.pid, *children_of(self.pid)][-1]

    @property
    def pids(self):
        return {self.pid, *_descendants(self.pid)}

    def fake_clock(self):
        """Its wall clock will be off by what `set_clock` says. The monotonic one stays true."""
        library = next((path for pattern in _FAKETIME for path in Path("/").glob(pattern)), None)
        if library is None:
            raise RuntimeError("The clock faults need libfaketime: apt-get install libfaketime")
        self.clock = self._folder / f"{self.name}.clock"
        self.set_clock(0)
        self._environment = self._environment | {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(self.clock),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }

    def set_clock(self, seconds):
        staged = self.clock.with_suffix(".new")
        staged.write_text(f"{seconds:+d}\n")
        staged.replace(self.clock)

    async def supervise(self):
        while True:
            self._lives += 1
            self._output = self._folder / f"{self.name}.{self._lives}.log"
            self._child = Child(self.name, self._command, log=self._output, env=self._environment)
            self._signalled = served = status = None
            try:
                await asyncio.to_thread(set_niceness, self.pid, STARTING)
                while self._child.running:
                    if not served and (found := _LISTENING.search(self._read_output())):
                        served, self.url = time.time(), f"http://{found[1]}"
                        for pid in (self.pid, *self._family):
                            await asyncio.to_thread(set_niceness, pid, SERVING)
                    for pid in self._follow_family():
                        if not served:
                            await asyncio.to_thread(set_niceness, pid, STARTING)
                    await asyncio.sleep(0.05)
                status = self._child._process.returncode
                if is_crash(self.service, status, self._signalled, served, self._read_output()):
                    self._log.write(Surprise(time.time(), self._child.describe_exit()))
            finally:
                self.url = None
                self._child.kill()
                self._follow_family()
                self._log_family()
                self._log.write(
                    Exited(self.pid, time.time(), self.service, served, None if self._signalled else status)
                )
            if not served:
                await asyncio.sleep(1)  # It does not start without a database.

    async def serving(self):
        await eventually(lambda: self.url and self._child.running, 120, interval=0.05)

    async def end(self, number):
        """Returns once the process has gone. Its successor is then on its way."""
        await self.serving()
        child, self._signalled = self._child, number
        os.kill(child.pid, number)
        await eventually(lambda: self._child is not child, 60, interval=0.05)

    async def freeze(self, seconds):
        await self.serving()
        child, since = self._child, time.time()
        os.kill(child.pid, signal.SIGSTOP)
        family = _descendants(child.pid)
        _signal_all(family, signal.SIGSTOP)
        try:
            await asyncio.sleep(seconds)
        finally:
            if child.running:
                _signal_all([*family, child.pid], signal.SIGCONT)
            self._log.write(*(Frozen(pid, since, time.time()) for pid in (child.pid, *family)))

    def _follow_family(self):
        """Notes the end of those that have gone, and gives those that are new."""
        before, self._family = self._family, _descendants(self.pid)
        for pid in children_of(self.pid):
            self._workers.setdefault(pid, time.time())
        for pid in before - self._family:
            self._gone.append((pid, time.time(), self._child.running and not self._signalled))
        return self._family - before

    def _log_family(self):
        """Only a worker's parent learns its status, so that comes from the supervisor's output."""
        statuses = worker_statuses(self._read_output())
        for pid, at, unasked in self._gone:
            if pid in self._workers:
                status, served = statuses.get(pid, (None, True))
                since = self._workers[pid] if served else None
                self._log.write(Exited(pid, at, "worker", since, status, replaced=unasked and status is None))
            else:
                self._log.write(Exited(pid, at, "isolated process"))
        self._workers, self._gone = {}, []

    def _read_output(self):
        return self._output.read_text(errors="replace")


def children_of(pid):
    """Oldest first. psutil would read every process on the machine."""
    try:
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    except OSError:
        return []


def _descendants(pid):
    return {each for child in children_of(pid) for each in (child, *_descendants(child))}


def _signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def worker_statuses(output):
    """For each worker that ended by itself, its status and whether it had served."""
    statuses = {int(pid): (WATCHDOG_STATUS, True) for pid in _WATCHDOG.findall(output)}
    for pid, status, number, rest in _WORKER_ENDED.findall(output):
        statuses[int(pid)] = int(status) if status else -int(number), "as it started" not in rest
    return statuses


def is_crash(service, status, signalled, served, output):
    """Once it serves, only an executor may end itself, and then by neither an exception nor a signal."""
    if _CRASH.search(output) or (status < 0 and -status != signalled):
        return True
    return bool(served) and not signalled and service != "executor"
