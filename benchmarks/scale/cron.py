"""Daily cron schedules in every time zone, all due in the same second."""

import math
from datetime import datetime
from importlib.resources import files
from zoneinfo import ZoneInfo

from benchmarks.harness.results import Figures
from benchmarks.systems.duetime import DuetimeOnPostgres
from benchmarks.workloads.pacing import in_batches
from benchmarks.workloads.spikes import SCHEDULE_BATCH, drain, schedule_lead

REGIONS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")


async def cron_spike(system: DuetimeOnPostgres, count: int) -> Figures:
    lead = schedule_lead(system, count)
    due = math.ceil(lead.due / 60) * 60
    timings = _timings(due)
    await in_batches(
        range(count),
        SCHEDULE_BATCH,
        lambda numbers: system.create_schedules(numbers, [timings[n % len(timings)] for n in numbers]),
    )
    lead.loaded()
    return await drain(system, count, due) | {"zones": min(len(timings), count)}


def _timings(due: int) -> list[bytes]:
    """For each zone, the daily spec that names this instant. The rules are those that Duetime reads."""
    timings = []
    for name in files("tzdata").joinpath("zones").read_text().split():
        if name.startswith(REGIONS):
            with files("tzdata").joinpath("zoneinfo", name).open("rb") as rules:
                local = datetime.fromtimestamp(due, ZoneInfo.from_file(rules))
            if not local.fold:  # A repeated time has already fired on its first pass.
                timings.append(f'"spec":"{local.minute} {local.hour} * * *","time_zone":"{name}"'.encode())
    return timings
