"""Chooses a spike's due instant, which has to be known before its first job is loaded.

Too near and loading runs into it; too far and the benchmark idles. So the time that each load took is kept,
and the next like it allows a little more.
"""

import json
import time

from benchmarks.harness.errors import LoadedTooLate
from benchmarks.harness.paths import WORK

MARGIN = 1.2
LOAD_SECONDS = WORK / "load-seconds.json"


class Lead:
    def __init__(self, load: str, guess_seconds: float, settle_seconds: float) -> None:
        self._load = load
        self._settle_seconds = settle_seconds
        self._began = time.time()
        # Whole milliseconds, since Graphile Worker can express nothing finer.
        self.due = round(self._began + MARGIN * _known().get(load, guess_seconds) + settle_seconds, 3)

    def loaded(self) -> None:
        now = time.time()
        LOAD_SECONDS.write_text(json.dumps(_known() | {self._load: now - self._began}, indent=1))
        if self.due - now < 0.75 * self._settle_seconds:
            raise LoadedTooLate(f"loading took {now - self._began:.1f} s, too near the due instant")


def _known() -> dict[str, float]:
    return json.loads(LOAD_SECONDS.read_text()) if LOAD_SECONDS.exists() else {}
