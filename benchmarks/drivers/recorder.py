"""Notes each start of a handler in a file that the harness watches, as three doubles.

They are the job's number, its due time and the present time. A handler that is timed from end to end makes its
note as it ends, with the time at which it began in place of the due time.
"""

import asyncio
import os
import threading
import time
from array import array
from collections.abc import Callable
from pathlib import Path

FLUSH_SECONDS = 0.01

_unwritten = array("d")


def record(number: int, due: float) -> None:
    # The timer runs only while jobs do, so that it adds nothing to the cost of an idle process.
    if not _unwritten:
        asyncio.get_running_loop().call_later(FLUSH_SECONDS, _flush)
    _unwritten.extend((number, due, time.time()))


def record_now(number: int, due: float) -> None:
    """For a handler that has no event loop, or whose process may be killed."""
    _write(array("d", (number, due, time.time())))


def recorder_for_threads() -> Callable[[int, float], None]:
    """As cheap as `record`, so that the two kinds of handler can be compared. A thread of its own writes."""
    unwritten = array("d")

    def keep_writing() -> None:
        while True:
            time.sleep(FLUSH_SECONDS)
            if values := unwritten[:]:
                del unwritten[: len(values)]
                _write(values)

    threading.Thread(target=keep_writing, daemon=True).start()
    return lambda number, due: unwritten.extend((number, due, time.time()))


def _flush() -> None:
    _write(_unwritten)
    del _unwritten[:]


def _write(values: array) -> None:
    with Path(os.environ["BENCH_STARTS"], str(os.getpid())).open("ab") as file:
        values.tofile(file)
