"""Derives a fleet for 55,000 runs a second from the measured cost of one run."""

import math

from benchmarks.harness.results import Results
from benchmarks.report.tables import markdown

RATE = 55_000
BUSY = 0.5
DATABASE_CORES = 8
DISPATCHERS_AT_LEAST = 2
HISTORY_ROWS = 7 * 240_000_000

GROUPS = {"postgres": "Postgres", "dispatcher": "dispatchers", "executors": "executors", "kafka": "Kafka"}
# By column: its workloads, each with the figure that counts its runs. Each cost is the highest among them, because
# the ten million of `hourly` have no history yet, and the miniature of `steady` fits in Postgres's cache.
CASES = {"For one minute": {"top-of-hour": "jobs"}, "All day": {"steady": "slots", "hourly": "slots"}}


def sizing(results: Results) -> str:
    cases = {title: _case(results, workloads) for title, workloads in CASES.items()}
    rows = list(next(iter(cases.values())))
    columns = {
        f"{RATE:,} runs a second": [title for title, _ in rows],
        **{title: list(case.values()) for title, case in cases.items()},
        "From": [source for _, source in rows],
    }
    terabytes = HISTORY_ROWS * results.median("hourly", "duetime", "bytes_per_run") / 1e12
    return (
        f"{markdown(columns, numeric=list(cases))}\n\n"
        f"A week of history at 240 million runs a day extrapolates to {terabytes:.2f} TB over all databases."
    )


def _case(results: Results, workloads: dict[str, str]) -> dict[tuple[str, str], str]:
    def measured(workload: str, figure: str) -> float:
        return results.median(workload, "duetime", figure)

    costs = {group: max(measured(each, f"us_per_job.{group}") for each in workloads) for group in GROUPS}
    cores = {group: RATE * cost / 1e6 / BUSY for group, cost in costs.items()}
    wal = max(measured(each, "wal_bytes") / measured(each, runs) for each, runs in workloads.items())
    executors = math.ceil(cores["executors"])
    fleet = {
        f"Postgres cores, {BUSY:.0%} busy": math.ceil(cores["postgres"]),
        f"Databases of {DATABASE_CORES} cores": math.ceil(cores["postgres"] / DATABASE_CORES),
        "Write-ahead log, MB a second": round(RATE * wal / 1e6),
        "Dispatcher pods": max(math.ceil(cores["dispatcher"]), DISPATCHERS_AT_LEAST),
        "Executor pods": executors,
        "Partitions of the busy lane, at least": executors,
        "Kafka cores": math.ceil(cores["kafka"]),
    }
    return {
        **{
            (f"CPU per run in {GROUPS[group]}", "measured"): f"{cost:.0f} µs" for group, cost in costs.items()
        },
        ("Write-ahead log per run", "measured"): f"{wal:,.0f} bytes",
        **{(title, "extrapolated"): f"{count:,}" for title, count in fleet.items()},
    }
