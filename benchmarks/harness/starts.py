"""The starts that handlers have recorded (see `drivers.recorder`), and the figures that follow from them."""

import os
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.errors import RunFailed

RECORD_BYTES = 24


def percentile(values: Iterable[float], percent: float) -> float:
    ordered = sorted(values)
    return ordered[min(int(len(ordered) * percent / 100), len(ordered) - 1)]


@dataclass(frozen=True)
class Starts:
    numbers: Sequence[float]
    dues: Sequence[float]
    times: Sequence[float]

    def verify(self, count: int) -> None:
        """Fail unless each of the jobs numbered from 0 to `count` started exactly once."""
        runs = Counter(self.numbers)
        missing = sum(number not in runs for number in range(count))
        if missing or len(self.numbers) != count:
            extra = len(self.numbers) - (count - missing)
            raise RunFailed(f"of {count:,} jobs {missing:,} never started, and {extra:,} starts were extra")

    def due_between(self, first: float, last: float) -> "Starts":
        rows = zip(self.numbers, self.dues, self.times, strict=True)
        inside = [row for row in rows if first <= row[1] < last]
        if not inside:
            raise RunFailed(f"no job that was due in a window of {last - first:.1f} s started")
        return Starts(*zip(*inside, strict=True))

    def lateness(self) -> dict[str, float]:
        late = sorted((time - due) * 1000 for due, time in zip(self.dues, self.times, strict=True))
        return {
            "p50_ms": percentile(late, 50),
            "p99_ms": percentile(late, 99),
            "max_ms": late[-1],
            "early": sum(ms < 0 for ms in late),
        }


class StartLog:
    """A folder with one file for each process that runs handlers."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()

    def count(self) -> int:
        with os.scandir(self.folder) as files:
            return sum(file.stat().st_size // RECORD_BYTES for file in files)

    def clear(self) -> None:
        for file in self.folder.iterdir():
            file.unlink()

    def read(self) -> Starts:
        values = array("d")
        for file in self.folder.iterdir():
            data = file.read_bytes()
            values.frombytes(data[: len(data) - len(data) % RECORD_BYTES])
        return Starts(values[0::3], values[1::3], values[2::3])
