"""Ends the process before a lease does, if a handler is still running under it."""

import faulthandler
import math
import sys
import threading
import time
from collections.abc import Callable


class Watchdog:
    """`faulthandler`'s timer runs in C without the GIL, so no handler can hold it up.

    When it fires it prints every thread's stack, which shows the handler that would not stop.
    """

    def __init__(self, deadline: Callable[[], float]) -> None:
        self._deadline = deadline
        self._armed_for = math.inf
        self._limit = math.inf
        self._lock = threading.Lock()

    def update(self) -> None:
        with self._lock:
            self._arm(self._deadline())

    def cover(self, deadline: float) -> None:
        """Call it before handlers run under a new lease, and after they are listed in it."""
        with self._lock:
            self._arm(min(deadline, self._armed_for))

    def end_within(self, seconds: float) -> None:
        """Nothing puts this off."""
        with self._lock:
            self._limit = min(self._limit, time.monotonic() + seconds)
            self._arm(self._armed_for)

    def _arm(self, deadline: float) -> None:
        deadline = min(deadline, self._limit)
        if deadline == self._armed_for:
            return
        self._armed_for = deadline
        if deadline == math.inf:
            faulthandler.cancel_dump_traceback_later()
        else:
            faulthandler.dump_traceback_later(
                max(deadline - time.monotonic(), 1e-6), file=sys.__stderr__ or 2, exit=True
            )
