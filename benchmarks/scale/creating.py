"""Creates hourly schedules that fill the hour evenly, at phases that the harness can work out again."""

import math
import time

from benchmarks.harness.results import Figures
from benchmarks.systems.duetime import DuetimeOnPostgres, rfc3339
from benchmarks.workloads.pacing import in_batches
from benchmarks.workloads.spikes import SCHEDULE_BATCH

HOUR = 3600
# Coprime to the hour and near its golden section: as with real customers, rows that lie together on disk are
# due far apart.
STRIDE = 2227


def phase(number: int) -> int:
    return number * STRIDE % HOUR


async def create_hourly(system: DuetimeOnPostgres, count: int, first_slot_after: float) -> Figures:
    async def create(numbers: range) -> None:
        earliest = math.ceil(time.time() + first_slot_after)
        slots = (earliest + (phase(number) - earliest) % HOUR for number in numbers)
        timings = (b'"spec":"every 1 hour","start_at":"%b"' % rfc3339(slot) for slot in slots)
        await system.create_schedules(numbers, timings)

    began = time.monotonic()
    await in_batches(range(count), SCHEDULE_BATCH, create)
    return {"schedules": count, "schedules_per_s": count / (time.monotonic() - began)}
