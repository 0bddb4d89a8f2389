"""Notes each start of a handler in a file that the harness watches, as three doubles."""

import asyncio
import os
import time
from array import array
from pathlib import Path

FLUSH_SECONDS = 0.01

_unwritten = array("d")


def record(number: int, due: float) -> None:
    # The timer runs only while jobs do, so that it adds nothing to the cost of an idle process.
    if not _unwritten:
        asyncio.get_running_loop().call_later(FLUSH_SECONDS, _flush)
    _unwritten.extend((number, due, time.time()))


def _flush() -> None:
    with Path(os.environ["BENCH_STARTS"], str(os.getpid())).open("ab") as file:
        _unwritten.tofile(file)
    del _unwritten[:]
