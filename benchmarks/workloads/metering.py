"""What the timed part of a run cost, by group of processes."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.harness.results import Figures
from benchmarks.harness.usage import cpu_seconds, resident_mb
from benchmarks.systems.base import System

WAL_POSITION = "select (pg_current_wal_insert_lsn() - '0/0')::bigint"


@asynccontextmanager
async def metered(system: System) -> AsyncIterator[Figures]:
    """Yield figures that are filled in on leaving: CPU time, log written, peak memory, and starts by hint."""
    figures: Figures = {}
    await system.servers.forget_statements()
    ways_before = await system.starts_by_way() if "executors" in system.processes.groups else {}
    wal_before = await system.databases[0].fetchval(WAL_POSITION)
    cpu_before, began = cpu_seconds(system.groups()), time.monotonic()
    yield figures
    groups = system.groups()
    figures["metered_s"] = time.monotonic() - began
    for group, seconds in cpu_seconds(groups).items():
        figures[f"cpu_s.{group}"] = seconds - cpu_before.get(group, 0)
    figures["wal_bytes"] = await system.databases[0].fetchval(WAL_POSITION) - wal_before
    del groups["postgres"]  # Its processes all count the shared buffers as their own.
    figures |= {f"peak_mb.{group}": mb for group, mb in resident_mb(groups, peak=True).items()}
    ways = {way: count - ways_before.get(way, 0) for way, count in (await system.starts_by_way()).items()}
    if started := sum(ways.values()):
        figures["hint_percent"] = 100 * ways.get("hint", 0) / started
    await system.servers.print_statements()


def cpu_per_job(figures: Figures, jobs: int) -> Figures:
    """Microseconds of CPU for each job: by group, and over every group but the harness."""
    groups = {name.removeprefix("cpu_s."): s for name, s in figures.items() if name.startswith("cpu_s.")}
    del groups["harness"]
    by_group = {f"us_per_job.{group}": seconds / jobs * 1e6 for group, seconds in groups.items()}
    return by_group | {"us_per_job": sum(by_group.values())}
