"""Where the benchmarks keep things."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PUBLISHED = ROOT / "benchmarks" / "results"
FULL_PAGE = PUBLISHED / "README.md"
FRONT_PAGE = ROOT / "README.md"
MANUAL_PAGE = ROOT / "docs" / "performance.md"
# Ignored by git: the peers, logs, and the results of trial runs.
WORK = ROOT / "benchmarks" / ".work"
