"""The usual handlers, and some that harm their process. Each is also there as `isolated.<type>`."""

import asyncio
import contextlib
import ctypes
import fcntl
import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time

from tests.support.handlers import FOLDER, app, note, noted

_kept = []

while "duetime_executor.programs.isolated" in sys.orig_argv and (FOLDER / "slow start").exists():
    time.sleep(0.02)


def both_ways(function):
    app.handler(f"isolated.{function.__name__}", isolated=True, max_memory="200MB")(function)
    return app.handler(function.__name__)(function)


@contextlib.contextmanager
def only_copy(job):
    """The kernel keeps the lock for as long as any process of this attempt lives."""
    with (FOLDER / f"{job.id}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note("overlap", job)
        with noted(job):
            yield lock


@both_ways
async def healthy(job):
    """Runs until the test opens the gate that the payload names."""
    with only_copy(job):
        while job.payload and not (FOLDER / job.payload).exists():
            await asyncio.sleep(0.02)
        return os.getpid()


@both_ways
async def die(job):
    with only_copy(job):
        os.kill(os.getpid(), signal.SIGKILL)


@both_ways
def segfault(job):
    with only_copy(job):
        ctypes.string_at(0)


@both_ways
def bad_regex(job):
    with only_copy(job):
        while job.payload == "healthy" and not job.cancelled and not (FOLDER / "open").exists():
            time.sleep(0.02)
        if job.payload != "healthy":
            re.match(r"(a+)+$", "a" * 60 + "b")


@both_ways
async def bad_regex_on_the_loop(job):
    with only_copy(job):
        re.match(r"(a+)+$", "a" * 60 + "b")


@both_ways
async def block_in_c(job):
    """On its first start only. The call goes on after a signal, so its thread cannot name the job."""
    if job.fence == 1:
        await asyncio.sleep(0.1)
        ctypes.CDLL(None).system(b"sleep 600")


@both_ways
def deaf(job):
    with only_copy(job):
        time.sleep(600)


@both_ways
async def deaf_to_cancellation(job):
    with only_copy(job):
        while True:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(600)


@both_ways
async def deaf_in_to_thread(job):
    with only_copy(job):
        await asyncio.to_thread(sleep_for_long)


def sleep_for_long():
    time.sleep(600)


@both_ways
def with_subprocess(job):
    with only_copy(job) as lock:
        subprocess.run(["sleep", "600"], pass_fds=[lock.fileno()])


@both_ways
async def leave_a_thread(job):
    threading.Thread(target=sleep_for_long).start()


@both_ways
def keep_memory(job):
    _kept.append(b"x" * job.payload * 10**6)
    time.sleep(0.1)
    return os.getpid()


@both_ways
def complain(job):
    logging.getLogger("shop").warning("about to fail")
    raise KeyError("no such order")


@both_ways
def wander(job):
    os.chdir(FOLDER)
    os.environ.clear()
