"""The rules by which an hour of samples counts as flat. They compare its last ten with its second ten.

The first ten are left out, since tables and caches are still filling.
"""

from collections.abc import Sequence
from statistics import median

from benchmarks.harness.results import Figures
from benchmarks.report.tables import Target

SAMPLES = 60
WINDOWS = {"early": slice(10, 20), "late": slice(50, 60)}


def judged(samples: Sequence[Figures]) -> Figures:
    figures: Figures = {
        "worst_p99_ms": max(sample["p99_ms"] for sample in samples),
        "early": sum(sample["early"] for sample in samples),
    }
    for name, window in WINDOWS.items():
        figures[f"{name}.p99_ms"] = median(sample["p99_ms"] for sample in samples[window])
        figures[f"{name}.index_mb"] = max(sample["index_mb"] for sample in samples[window])
    growths = {}
    for process in (name for name in samples[0] if name.startswith("mb.")):
        early, late = (median(sample[process] for sample in samples[window]) for window in WINDOWS.values())
        growths[f"growth_percent.{process.removeprefix('mb.')}"] = 100 * (late / early - 1)
    return figures | growths | {"growth_percent": max(growths.values())}


LATENESS = Target("flat (25% + 10 ms allowed)", lambda r: r.value <= 1.25 * r.of(figure="early.p99_ms") + 10)
INDEXES = Target("flat (25% allowed)", lambda r: r.value <= 1.25 * r.of(figure="early.index_mb"))
MEMORY = Target("flat (10% allowed)", lambda r: r.value <= 10)
