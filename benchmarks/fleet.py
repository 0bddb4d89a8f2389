"""Fleets of 2, 24 and 100 executors, with and without Kafka."""

from benchmarks.harness.command import command
from benchmarks.harness.results import Results
from benchmarks.harness.suite import Suite, Workload
from benchmarks.report.tables import COUNT, MS, Reading, Row, Target, cell, markdown
from benchmarks.systems.base import Fleet
from benchmarks.systems.catalogue import SYSTEMS
from benchmarks.workloads.crowding import everything, steady

DUETIME, ALONE = "duetime", "duetime-postgres"
SIZES = 2, 24, 100
TENTHS, HUNDREDTHS = "{:.1f}", "{:.2f}"


def fleet(executors: int, *options: str) -> Fleet:
    return Fleet(executors=executors, concurrency=None, options=options, warm_up_jobs=10 * executors)


def within(with_kafka: float, without: float, unit: str = "") -> Target:
    def is_met(reading: Reading) -> bool:
        return reading.of(DUETIME) <= with_kafka and reading.of(ALONE) <= without

    same = with_kafka == without
    return Target(f"{without:g}{unit}" if same else f"{with_kafka:g} with Kafka, {without:g} without", is_met)


# fmt: off
WORKLOADS = [
    Workload("fleet-2", steady, 15, [DUETIME, ALONE], fleet=fleet(2)),
    Workload("fleet-24", everything, 15, [DUETIME, ALONE], fleet=fleet(24)),
    # With three consumers each, this many executors would use more than two cores while idle.
    Workload("fleet-100", steady, 15, [DUETIME, ALONE], fleet=fleet(100, "--urgency", "normal")),
]
ROWS = [
    Row("Idle: transactions a second", "fleet-24", "idle.transactions", COUNT, within(72, 120), within(24, 24)),
    Row("Idle: Postgres's cores", "fleet-24", "idle.cores.postgres", HUNDREDTHS),
    Row("Idle: from the commit of an `enqueue` until start, median", "fleet-24", "enqueue_ms", MS,
        within(50, 50, " ms"), within(10, 10, " ms")),
    Row("100 jobs a second, each due at its own instant: transactions a job", "fleet-24", "per_job", HUNDREDTHS,
        within(3, 5), within(2, 2)),
    Row("The same: Postgres's cores", "fleet-24", "cores.postgres", HUNDREDTHS),
    Row("100 jobs a second, each submitted alone and for now: transactions a job", "fleet-24", "single.per_job",
        HUNDREDTHS, within(3, 5), within(2, 2)),
    Row("The same: Postgres's cores", "fleet-24", "single.cores.postgres", HUNDREDTHS),
]
BY_SIZE = {
    "Jobs a second": ("jobs_per_s", COUNT),
    "Transactions a job": ("per_job", TENTHS),
    "Postgres's cores": ("cores.postgres", HUNDREDTHS),
    "Kafka's cores": ("cores.kafka", HUNDREDTHS),
    "Executors' cores": ("cores.executors", HUNDREDTHS),
    "Median lateness": ("p50_ms", MS),
    "p99 lateness": ("p99_ms", MS),
}
# fmt: on


def tables(results: Results) -> str:
    """A revision that --baseline names gets a column of its own."""
    systems = dict.fromkeys([DUETIME, ALONE, *(system for _, system, _ in results.every_run())])
    figures = {
        SYSTEMS[name].title if name in SYSTEMS else name: [cell(results, row, name) for row in ROWS]
        for name in systems
    }
    verdicts = {
        "Must reach": [row.must.verdict(Reading(results, row)) if row.must else "" for row in ROWS],
        "Aim": [row.aim.verdict(Reading(results, row)) if row.aim else "" for row in ROWS],
    }
    targets = markdown({"24 executors": [row.title for row in ROWS]} | figures | verdicts, list(figures))
    return f"{targets}\n\n{summary(results)}"


def summary(results: Results) -> str:
    baselines = {system: system for _, system, _ in results.every_run() if system not in SYSTEMS}
    setups = {ALONE: "Postgres alone", DUETIME: "With Kafka"} | baselines
    lines = [(size, system) for size in SIZES for system in setups]
    columns = {
        "Executors": [str(size) for size, _ in lines],
        "Setup": [setups[system] for _, system in lines],
    }
    for title, (figure, form) in BY_SIZE.items():
        columns[title] = [
            cell(results, Row("", f"fleet-{size}", figure, form), system) for size, system in lines
        ]
    return markdown(columns, numeric=["Executors", *BY_SIZE])


if __name__ == "__main__":
    command(Suite("fleet", WORKLOADS, tables, summary, rounds=1))(prog_name="python -m benchmarks.fleet")
