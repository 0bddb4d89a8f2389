"""The app that the drill's executors run. Every call is logged as it begins and as it ends."""

import asyncio
import contextlib
import ctypes
import fcntl
import functools
import os
import struct
import time
from pathlib import Path

from duetime import App, PermanentError, Snooze
from tests.drill.records import Began, Ended, Log

app = App()

_FOLDER = Path(os.environ["DRILL_FOLDER"])
_OFFSET = float(os.environ["DRILL_WALL_OFFSET"])
_PID = os.getpid()
_FLOCK = struct.Struct("hhqqi4x")
_log = Log(_FOLDER / f"handlers-{_PID}.jsonl")
_locks = os.open(_FOLDER / "locks", os.O_RDWR | os.O_CREAT)


def logged(function):
    """Registers a handler that logs itself, and whose result is its fence unless it gives another.

    A killed process logs no end. So each call also holds a shared lock on one byte of a file, which the
    kernel keeps exactly as long as the process lives, and asks the kernel who else holds it.
    """

    @functools.wraps(function)
    async def handler(job):
        at, byte = time.monotonic() + _OFFSET, int(job.id.replace("-", ""), 16) % (2**61 - 1)
        fcntl.lockf(_locks, fcntl.LOCK_SH, 1, byte)
        holder = fcntl.fcntl(_locks, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, byte, 1, 0))
        slot = job.scheduled_for.timestamp() if job.schedule_id else None
        about = job.payload.get("serial"), job.schedule_id, slot
        _log.write(
            Began(job.id, job.fence, _PID, at, job.run_at.timestamp(), *about, _FLOCK.unpack(holder)[4])
        )
        how = "raised"
        try:
            result = await function(job)
            how = "returned"
            return job.fence if result is None else result
        except asyncio.CancelledError:
            how = "stopped"
            raise
        finally:
            _log.write(Ended(job.id, job.fence, _PID, time.monotonic() + _OFFSET, how))
            fcntl.lockf(_locks, fcntl.LOCK_UN, 1, byte)

    return app.handler(function.__name__)(handler)


def is_first_call(job):
    """In any process. The fence cannot say: a start may be lost before its handler is called."""
    try:
        (_FOLDER / "misbehaved" / str(job.payload["serial"])).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


@logged
async def work(job):
    if seconds := job.payload.get("seconds"):
        await asyncio.sleep(seconds)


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
        ctypes.CDLL(None).sleep(job.payload["seconds"])


@logged
async def hold_the_gil(job):
    if is_first_call(job):
        ctypes.PyDLL(None).sleep(job.payload["seconds"])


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
