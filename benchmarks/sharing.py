"""Jobs that share a fleet: processes, bad neighbours, limits and sequences, beside the peers that have them."""

from dataclasses import replace
from functools import partial

from benchmarks.harness.command import command
from benchmarks.harness.results import Results
from benchmarks.harness.suite import Suite, Workload
from benchmarks.report.ratios import Ratio, ratio_table
from benchmarks.report.standings import Comparison, standings
from benchmarks.report.tables import (
    COUNT,
    MB,
    PERCENT,
    RATE,
    WHOLE_MS,
    Row,
    Target,
    at_least,
    at_most,
    table,
    under,
)
from benchmarks.systems.base import Fleet
from benchmarks.workloads.isolation import beside, isolated
from benchmarks.workloads.windows import computing, limited, rush, rush_beside_held

DUETIME, CELERY, DBOS, GRAPHILE = "duetime", "celery", "dbos", "graphile"
EVERY_SYSTEM = [DUETIME, CELERY, DBOS, GRAPHILE]
ALONE = ["duetime-postgres"]

# Celery, too, takes four jobs for each process.
ONE_PROCESS = Fleet(executors=1, concurrency=4, handler="computing", warm_up_jobs=4)
ISOLATED = Fleet(executors=1, concurrency=100, handler="isolated", options=("--isolated-processes", "1"))
TROUBLED = Fleet(executors=1, concurrency=100, handler="troubled", warm_up_jobs=100)
TIMED = Fleet(handler="timed", warm_up_jobs=300)
TEN_AT_ONCE = replace(TIMED, at_once=10, job_seconds=0.1, warm_up_jobs=30)


def bad_job(name: str, healthy_seconds: float) -> Workload:
    """The healthy jobs are long enough to be running still when the bad job's process is ended or replaced."""
    run = partial(beside, bad=name.replace("-", "_"), healthy_seconds=healthy_seconds)
    return Workload(name, run, 20, [DUETIME], ALONE, TROUBLED, once=True)


# fmt: off
WORKLOADS = [
    Workload("cpu-1", computing, 100, [DUETIME, CELERY], ALONE, ONE_PROCESS),
    Workload("cpu-2", computing, 200, [DUETIME, CELERY], ALONE, replace(ONE_PROCESS, processes=2)),
    Workload("isolated", isolated, 5000, [DUETIME], ALONE, ISOLATED, once=True),
    bad_job("crash", 2),
    bad_job("hold-lock", 3),
    bad_job("ignore-timeout", 8),
    # The plain spike is between the two that are compared with it.
    Workload("loose-limit", rush, 100_000, [DUETIME, DBOS], ALONE, replace(TIMED, at_once=1_000_000), once_on=[DBOS]),
    Workload("plain", rush, 100_000, [DUETIME], [*ALONE, DBOS, GRAPHILE], TIMED),
    Workload("held", rush_beside_held, 100_000, [DUETIME], ALONE, TIMED),
    Workload("concurrency", limited, 2000, [DUETIME, DBOS], ALONE, TEN_AT_ONCE, once=True),
    Workload("rate", limited, 10_000, [DUETIME, DBOS], ALONE, replace(TIMED, per_second=1000), once=True),
    Workload("sequence", rush, 5000, [DUETIME, DBOS, GRAPHILE], ALONE, replace(TIMED, sequences=1, warm_up_jobs=30),
             once_on=[DBOS]),
    Workload("sequences", rush, 50_000, [DUETIME, DBOS, GRAPHILE], ALONE, replace(TIMED, sequences=10_000), once=True),
]

ALL_FINISH = Target("all", lambda r: r.value == r.of(figure="healthy"))
BAD_JOBS = {
    "crash": "kills its process", "hold-lock": "holds the interpreter's lock", "ignore-timeout": "ignores its timeout",
}
CPU_BOUND = [
    Row("CPU-bound jobs in one process", "cpu-1", "jobs_per_s", RATE),
    Row("CPU-bound jobs in two processes", "cpu-2", "jobs_per_s", RATE),
]
ISOLATED_COST = Row("An isolated job that does nothing", "isolated", "ms_per_job", "{:.2f} ms", under(2, "2 ms"))
PROCESSES = [
    *CPU_BOUND,
    ISOLATED_COST,
    Row("The same: CPU in all processes", "isolated", "cpu_ms_per_job", "{:.2f} ms"),
    Row("The same: the supervisor's peak memory", "isolated", "supervisor_mb", MB, under(50, "50 MB")),
    *(row for name, does in BAD_JOBS.items() for row in (
        Row(f"Beside a job that {does}: healthy jobs that finish, of 20", name, "healthy_done", COUNT, ALL_FINISH),
        Row("The same: the latest start of a new job", name, "max_ms", WHOLE_MS, at_most(3000, "3 s")),
        Row("The same: the supervisor's peak memory", name, "supervisor_mb", MB, under(50, "50 MB")),
    )),
]
LIMITS = [
    Row("100,000 jobs due in one instant, with no limit", "plain", "jobs_per_s", RATE),
    Row("100,000 jobs beside a million that a limit holds", "held", "jobs_per_s", RATE),
    Row("100,000 jobs under a limit that never binds", "loose-limit", "jobs_per_s", RATE),
    Row("Jobs of 100 ms, 10 at once: share of what the limit allows", "concurrency", "allowed_percent", PERCENT,
        at_least(90, "90%")),
    Row("The same: the most that ran at once", "concurrency", "most_at_once", COUNT, at_most(10, "10 at most")),
    Row("1,000 starts a second: share of what the limit allows", "rate", "allowed_percent", PERCENT,
        at_least(90, "90%")),
    Row("The same: the most starts in any second", "rate", "most_in_a_second", COUNT, at_most(1000, "1,000 at most")),
    Row("One sequence", "sequence", "jobs_per_s", RATE, at_least(100, "100/s")),
    Row("The same: jobs out of order", "sequence", "out_of_order", COUNT, at_most(0, "none")),
    Row("10,000 sequences together", "sequences", "jobs_per_s", RATE, at_least(5000, "5,000/s")),
    Row("The same: jobs out of order", "sequences", "out_of_order", COUNT, at_most(0, "none")),
]
RATIOS = [
    Ratio("Two processes over one", ("cpu-2", DUETIME), ("cpu-1", DUETIME), 1.8),
    Ratio("Two processes over one, in Celery", ("cpu-2", CELERY), ("cpu-1", CELERY)),
    Ratio("Duetime over Celery, with two processes", ("cpu-2", DUETIME), ("cpu-2", CELERY)),
    Ratio("Beside a million held jobs, over the plain spike", ("held", DUETIME), ("plain", DUETIME), 0.9),
    Ratio("A limit that never binds, over the plain spike", ("loose-limit", DUETIME), ("plain", DUETIME), 0.5, 0.8),
    *(Ratio(f"Duetime over {title}: {what}", (workload, DUETIME), (workload, peer), 1)
      for title, peer, what, workload in (
        ("DBOS", DBOS, "a limit that never binds", "loose-limit"),
        ("DBOS", DBOS, "10 at once", "concurrency"),
        ("DBOS", DBOS, "1,000 a second", "rate"),
        ("DBOS", DBOS, "one sequence", "sequence"),
        ("DBOS", DBOS, "10,000 sequences", "sequences"),
        ("Graphile Worker", GRAPHILE, "one sequence", "sequence"),
        ("Graphile Worker", GRAPHILE, "10,000 sequences", "sequences"),
    )),
]
# fmt: on
SUMMARY = [
    replace(row, must=None)
    for row in (*CPU_BOUND, ISOLATED_COST, *LIMITS)
    if not row.title.startswith("The same")
]


def tables(results: Results) -> str:
    parts = (
        table(results, "Processes", PROCESSES, [*EVERY_SYSTEM, *ALONE]),
        table(results, "Limits and sequences", LIMITS, [*EVERY_SYSTEM, *ALONE]),
        ratio_table(results, RATIOS),
    )
    return "\n\n".join(parts)


def summary(results: Results) -> str:
    return table(results, "Workload", SUMMARY, EVERY_SYSTEM)


def headline(results: Results) -> str:
    """The workloads in which a peer is ahead."""
    rows = [Comparison(row) for row in SUMMARY]
    return standings(results, rows, [DUETIME], [CELERY, DBOS, GRAPHILE], short=True)


if __name__ == "__main__":
    command(Suite("sharing", WORKLOADS, tables, summary, headline=headline))(
        prog_name="python -m benchmarks.sharing"
    )
