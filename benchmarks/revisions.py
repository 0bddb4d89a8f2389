"""The checkout beside other revisions of Duetime, which --baseline names."""

from benchmarks.harness.command import command
from benchmarks.harness.results import Results
from benchmarks.harness.suite import Suite, Workload
from benchmarks.report.ratios import Ratio, against_baselines, ratio_table
from benchmarks.scale import steady
from benchmarks.systems.catalogue import CHECKOUT
from benchmarks.workloads.alternating import alternating_spikes
from benchmarks.workloads.spikes import spike

WORKLOADS = [
    Workload("spike-200k", spike, 200_000, [CHECKOUT]),
    Workload("in-turns", alternating_spikes, 200_000, [CHECKOUT]),
    Workload("steady", steady.steady, steady.SIZE, [CHECKOUT]),
]

FIRST_RELEASE = "4e6396b"
COSTS = {"us_per_job.postgres": "CPU in Postgres", "wal_per_job": "write-ahead log"}
TARGETS = [
    Ratio(
        f"A scheduled run in the steady state: {title}",
        ("steady", CHECKOUT),
        ("steady", FIRST_RELEASE),
        0.5,
        0.33,
        figure,
        less_is_better=True,
    )
    for figure, title in COSTS.items()
]

BEFORE_BATCHES = "1923c67"
"""Jobs that use no batch, chain or debounce may be 2% slower than at this revision."""


def in_turns_with(system: str) -> Ratio:
    title = "Itself, which shows the method's error" if system == CHECKOUT else system
    side, must = ("in-turns", system), 0.98 if system == BEFORE_BATCHES else None
    return Ratio(title, side, side, must, figure="checkout.jobs_per_s", figure_below="own.jobs_per_s")


def tables(results: Results) -> str:
    parts = [against_baselines(results)]
    if results.rounds("steady", FIRST_RELEASE):
        parts.append(ratio_table(results, TARGETS, f"As a share of {FIRST_RELEASE}'s"))
    if systems := dict.fromkeys(system for work, system, _ in results.every_run() if work == "in-turns"):
        rows = list(map(in_turns_with, systems))
        parts.append(ratio_table(results, rows, "The checkout's jobs a second, in turns with"))
    return "\n\n".join(parts)


if __name__ == "__main__":
    # With an even number of rounds, each system goes first as often as it goes last.
    suite = Suite("revisions", WORKLOADS, tables, rounds=4, compares_revisions=True)
    command(suite)(prog_name="python -m benchmarks.revisions")
