"""The app that the drill's executors run. Every call is logged as it begins and as it ends."""

import asyncio
import contextlib
import ctypes
import fcntl
import inspect
import os
import random
import re
import select
import signal
import struct
import time
from pathlib import Path

import asyncpg

from duetime import App, PermanentError, Snooze
from tests.drill.records import Began, Ended, Given, Log

app = App()

_FOLDER = Path(os.environ["DRILL_FOLDER"])
_OFFSET = float(os.environ["DRILL_WALL_OFFSET"])
_DATABASE_OF_SHARD = [int(digit) for digit in os.environ["DRILL_SHARDS"]]
_PID = os.getpid()
_FLOCK = struct.Struct("hhqqi4x")
_log = Log(_FOLDER / f"handlers-{_PID}.jsonl")
_locks = os.open(_FOLDER / "locks", os.O_RDWR | os.O_CREAT)


class Stopped(Exception):
    """A plain `def` has seen that it must stop."""


@contextlib.contextmanager
def _logging(job):
    """A killed process logs no end.

    So each call also holds a shared lock on one byte of a file, which the kernel keeps exactly as long as the
    process lives, and asks the kernel who else holds it.
    """
    at, byte = time.monotonic() + _OFFSET, int(job.id.replace("-", ""), 16) % (2**61 - 1)
    fcntl.lockf(_locks, fcntl.LOCK_SH, 1, byte)
    holder = fcntl.fcntl(_locks, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, byte, 1, 0))
    slot = job.scheduled_for.timestamp() if job.schedule_id else None
    about = job.payload.get("serial"), job.schedule_id, slot, _FLOCK.unpack(holder)[4], job.attempt
    _log.write(Began(job.id, job.fence, _PID, at, job.run_at.timestamp(), *about))
    how = "raised"
    try:
        yield
        how = "returned"
    except (asyncio.CancelledError, Stopped):
        how = "stopped"
        raise
    finally:
        _log.write(Ended(job.id, job.fence, _PID, time.monotonic() + _OFFSET, how))
        fcntl.lockf(_locks, fcntl.LOCK_UN, 1, byte)


def logged(function, type=None):
    """Registers a handler that logs itself, and whose result is its fence unless it gives another."""

    async def on_the_loop(job):
        with _logging(job):
            result = await function(job)
            return job.fence if result is None else result

    def in_a_thread(job):
        with contextlib.suppress(Stopped), _logging(job):
            function(job)
            return job.fence

    app.handler(type or function.__name__)(
        on_the_loop if inspect.iscoroutinefunction(function) else in_a_thread
    )
    return function


def is_first_call(job):
    """In any process. The fence cannot say: a start may be lost before its handler is called."""
    try:
        (_FOLDER / "misbehaved" / str(job.payload["serial"])).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


@logged
async def work(job):
    if seconds := _length(job):
        await asyncio.sleep(seconds)
    if meeting := job.payload.get("meet"):
        await _meet(job, *meeting)
    _end_as_asked(job)


@logged
def work_in_thread(job):
    until = time.monotonic() + _length(job)
    while (left := until - time.monotonic()) > 0:
        if job.cancelled:
            raise Stopped
        _sleep(min(left, 0.05))
    _end_as_asked(job)


@logged
async def follow(job):
    given = job.previous_result
    if isinstance(given, dict):
        given = {name: given[name] for name in ("total", "done", "dead")}
    _log.write(Given(job.payload["serial"], time.monotonic() + _OFFSET, given))
    _end_as_asked(job)


for limit in ("concurrency", "group_concurrency", "rate", "group_rate"):
    logged(work, f"{limit}.async")
    logged(work_in_thread, f"{limit}.thread")
logged(work, "holds.async")


def _sleep(seconds):
    """Under libfaketime, `time.sleep` raises an error."""
    select.select([], [], [], seconds)


def _backtrack():
    """Holds the interpreter's lock for good."""
    re.match(r"(a+)+$", "a" * 64 + "b")


def _length(job):
    return job.payload.get("seconds") or job.payload.get("until_stopped", 0)


def _end_as_asked(job):
    if seconds := job.payload.get("snooze"):
        raise Snooze(seconds)
    if job.attempt <= job.payload.get("failures", 0):
        raise RuntimeError("not yet")


async def _meet(job, name, count):
    """Waits until so many jobs have come, or for 10 s."""
    folder, until = _FOLDER / "met" / name, time.monotonic() + 10
    folder.mkdir(exist_ok=True)
    (folder / job.id).touch()
    while len(list(folder.iterdir())) < count and time.monotonic() < until:
        await asyncio.sleep(0.05)


@logged
async def raise_the_counter(job):
    """It lingers before `job.complete`, before the commit and after it, so that faults strike at each point."""
    before, uncommitted, after = job.payload["pauses"]
    async with asyncio.timeout(10):
        connection = await asyncpg.connect(_any_server_first(job), statement_cache_size=0)
        try:
            await connection.execute("BEGIN")
            await connection.execute("INSERT INTO public.counter VALUES ($1, $2)", job.id, job.fence)
            await asyncio.sleep(before)
            await job.acomplete(connection, job.fence)
            await asyncio.sleep(uncommitted)
            if job.payload["fails"] == "before the commit" and is_first_call(job):
                raise RuntimeError("not yet")
            await connection.execute("COMMIT")
        finally:
            connection.terminate()
    await asyncio.sleep(after)
    if job.payload["fails"] == "after the commit" and is_first_call(job):
        raise RuntimeError("too late")


def _any_server_first(job):
    """An attempt that meets the standby, or a primary that is frozen, fails. A later one has better luck."""
    url = os.environ["DUETIME_DATABASE_URL"].split()[_DATABASE_OF_SHARD[int(job.id[-2:], 16) % 64]]
    servers = re.findall(r"127\.0\.0\.1:\d+", url)
    return url.replace(",".join(servers), ",".join(random.sample(servers, len(servers))))


@logged
async def fail_twice(job):
    if job.attempt <= 2:
        raise RuntimeError("not yet")


@logged
async def snooze_once(job):
    if job.fence == 1:
        raise Snooze(0.5)


@logged
async def reject(job):
    raise PermanentError("never")


@logged
async def block_the_loop(job):
    if is_first_call(job):
        until = time.monotonic() + job.payload["seconds"]
        while time.monotonic() < until:  # The signal that asks for a stack cuts a sleep short.
            ctypes.CDLL(None).usleep(100_000)


@logged
async def hold_the_gil(job):
    if is_first_call(job):
        _backtrack()


@logged
async def ignore_cancellation(job):
    if is_first_call(job):
        while True:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(60)


@logged
async def exit_the_process(job):
    if is_first_call(job):
        os._exit(3)


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


@logged
async def return_the_unstorable(job):
    cycle = []
    cycle.append(cycle)
    return [object(), "x" * 70_000, "\ud800", "a\0b", cycle, {(1, 2): 3}][job.payload["which"]]


@logged
async def raise_the_unstorable(job):
    if is_first_call(job):
        errors = [ValueError("a\0b \ud800"), ValueError("x" * 10**6), Unprintable(), SystemExit(1)]
        raise [*errors, KeyboardInterrupt(), asyncio.CancelledError()][job.payload["which"]]


# The bad jobs. Each first lets its neighbours begin.


@logged
def kill_the_process(job):
    _sleep(0.2)
    os.kill(_PID, signal.SIGKILL)


@logged
def match_for_ever(job):
    _sleep(0.2)
    _backtrack()


@logged
def sleep_for_ever(job):
    is_first_call(job)  # It leaves the mark for which a fault may wait.
    _sleep(3600)
