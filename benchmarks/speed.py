"""Duetime beside its peers: the workloads, and the targets that their figures are held to."""

from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.harness.results import Results
from benchmarks.harness.suite import Suite, Workload
from benchmarks.report.chart import bar_chart
from benchmarks.report.ratios import Ratio, ratio_table
from benchmarks.report.standings import Comparison, standings
from benchmarks.report.tables import (
    COUNT,
    MB,
    MICROSECONDS,
    MS,
    PERCENT,
    RATE,
    SECONDS,
    WHOLE_MS,
    Reading,
    Row,
    Target,
    at_least,
    at_most,
    table,
    under,
)
from benchmarks.systems.base import Fleet
from benchmarks.systems.catalogue import SYSTEMS
from benchmarks.workloads.backlog import backlog
from benchmarks.workloads.fairness import grouped_spike, quiet_group
from benchmarks.workloads.latency import idle, immediate, punctual
from benchmarks.workloads.spikes import failing_spike, schedule_spike, spike
from benchmarks.workloads.submitting import batches, bulk, singles
from benchmarks.workloads.sustained import submit_and_run, sustained

DUETIME, ALONE, CEILING = "duetime", "duetime-postgres", "ceiling"
GRAPHILE, RIVER, PGQUEUER, CELERY = "graphile", "river", "pgqueuer", "celery"
ON_POSTGRES = [GRAPHILE, RIVER, PGQUEUER]
PEERS = [*ON_POSTGRES, CELERY]
EVERY_SYSTEM = [DUETIME, ALONE, *PEERS, CEILING]

NO_EXECUTORS = Fleet(executors=0)
ONE = Fleet(executors=1)
DEFAULTS = Fleet(executors=1, concurrency=None, sdk=True)
SLOTS_200 = Fleet(executors=2, concurrency=100, job_seconds=0.2)

# fmt: off
WORKLOADS = [
    Workload("spike-200k", spike, 200_000, [DUETIME, ALONE, *PEERS], [CEILING], once_on=[ALONE, PGQUEUER, CELERY]),
    Workload("sustained", sustained, 15, [DUETIME, *ON_POSTGRES], [ALONE], once_on=[RIVER, PGQUEUER]),
    # Workloads that are compared with each other are neighbours, so that their runs are close in time.
    Workload("async-1", spike, 50_000, [DUETIME], [ALONE, *ON_POSTGRES], ONE),
    Workload("def-1", spike, 50_000, [DUETIME, CELERY], [ALONE, RIVER], replace(ONE, handler="threaded")),
    Workload("def-2", spike, 50_000, [DUETIME, RIVER, CELERY], [ALONE], Fleet(handler="threaded"),
             once_on=[RIVER, CELERY]),
    Workload("async-2", spike, 50_000, [DUETIME], [ALONE, *ON_POSTGRES]),
    Workload("failing", failing_spike, 50_000, [DUETIME], [ALONE], Fleet(handler="failing")),
    # By default there is no Kafka, so here it is Postgres alone that stands for Duetime.
    Workload("defaults-async", submit_and_run, 30_000, [DUETIME, ALONE, *PEERS], fleet=DEFAULTS,
             once_on=[DUETIME, RIVER, PGQUEUER, CELERY]),
    Workload("defaults-def", submit_and_run, 30_000, [DUETIME, ALONE, RIVER, CELERY],
             fleet=replace(DEFAULTS, handler="threaded"), once_on=[DUETIME, RIVER]),
    Workload("bulk", bulk, 1500, [DUETIME, *ON_POSTGRES], [ALONE], replace(NO_EXECUTORS, sdk=True)),
    Workload("immediate", immediate, 61, [DUETIME, ALONE, *PEERS], once_on=[ALONE, CELERY]),
    Workload("spike-20k", spike, 20_000, [DUETIME, ALONE, *ON_POSTGRES, CEILING]),
    Workload("punctual", punctual, 1500, [DUETIME, ALONE, *ON_POSTGRES]),
    Workload("batches", batches, 1500, [DUETIME, GRAPHILE, PGQUEUER], [ALONE], NO_EXECUTORS),
    Workload("singles", singles, 3000, [DUETIME], [ALONE], NO_EXECUTORS),
    Workload("schedules", schedule_spike, 20_000, [DUETIME], [ALONE], Fleet(dispatchers=3)),
    Workload("idle", idle, 10, [DUETIME], [ALONE, *PEERS], once=True),
    Workload("slots", spike, 20_000, [DUETIME], [ALONE], SLOTS_200, once=True),
    Workload("backlog", backlog, 43_000, [DUETIME], [ALONE], SLOTS_200, once=True),
    Workload("quiet-group", quiet_group, 1_000_000, [DUETIME, ALONE], fleet=SLOTS_200, once=True),
    Workload("groups-10k", partial(grouped_spike, jobs_per_group=20), 200_000, [DUETIME], [ALONE]),
    Workload("groups-100k", partial(grouped_spike, jobs_per_group=2), 200_000, [DUETIME], [ALONE]),
    Workload("sustained-long", sustained, 120, [DUETIME, GRAPHILE], [ALONE, RIVER, PGQUEUER], once=True),
    Workload("million", spike, 1_000_000, [DUETIME], [ALONE], once=True),
]
# fmt: on


def over_peer(what: str, workload: str, peer: str, *targets: float, ours: str = DUETIME, **how: Any) -> Ratio:
    return Ratio(f"{what}, over {SYSTEMS[peer].title}", (workload, ours), (workload, peer), *targets, **how)


def over_own(title: str, above: str, below: str, *targets: float, **how: Any) -> Ratio:
    return Ratio(title, (above, DUETIME), (below, DUETIME), *targets, **how)


def lag_is_steady(r: Reading) -> bool:
    return r.value <= 1.25 * r.of(figure="first_lag_ms") + 100


PUNCTUAL = (
    "Jobs each due at its own instant: p99 lateness (Graphile Worker's is the 50 ms poll that we gave it)"
)

# fmt: off
RATES = [
    over_peer("200,000 due at once", "spike-200k", GRAPHILE, 1.5, 2),
    over_peer("The same", "spike-200k", RIVER, 3),
    over_peer("The same", "spike-200k", PGQUEUER, 2),
    over_peer("The same", "spike-200k", CELERY),
    over_peer("Submitting and running at once", "sustained", GRAPHILE, 1.1, 1.5),
    over_peer("The same", "sustained", RIVER),
    over_peer("The same", "sustained", PGQUEUER, 1),
    over_peer("The same for two minutes", "sustained-long", GRAPHILE, 1.1, 1.5),
    over_own("A plain `def` over an `async def`, on one executor", "def-1", "async-1", 0.6, 0.8),
    over_own("The same on two", "def-2", "async-2", 0.6, 0.8),
    over_peer("A plain `def` on one executor", "def-1", CELERY, 20),
    over_peer("The same on two", "def-2", CELERY, 20),
    over_peer("The same on two", "def-2", RIVER),
    *(over_peer("Every default, `async def`", "defaults-async", peer, ours=ALONE) for peer in PEERS),
    *(over_peer("Every default, plain `def`", "defaults-def", peer, ours=ALONE) for peer in (RIVER, CELERY)),
    *(over_peer("Bulk submit through the SDK", "bulk", peer, 1.5, 2) for peer in ON_POSTGRES),
    *(over_peer("Bulk submit as bare HTTP", "batches", peer, 1, 2) for peer in (GRAPHILE, PGQUEUER)),
    *(over_peer("The same, with keys for Duetime alone", "batches", peer, 1, 2,
                figure="keyed.jobs_per_s", figure_below="jobs_per_s") for peer in (GRAPHILE, PGQUEUER)),
]
TIMES_AND_COSTS = [replace(ratio, less_is_better=True) for ratio in (
    over_own("CPU for a failed attempt, over a success's", "failing", "async-2", 3, 2, figure="us_per_job"),
    *(over_peer("Submit until start, idle", "immediate", peer, 1.1, 1, figure="p50_ms") for peer in ON_POSTGRES),
    over_peer("The same, where Redis writes nothing to disk", "immediate", CELERY, figure="p50_ms"),
    over_peer("20,000 due at once: p99 lateness", "spike-20k", GRAPHILE, 1, 0.667, figure="p99_ms"),
    Ratio("Each due at its own instant: p99 lateness, over Graphile Worker with the 50 ms poll that we gave it",
          ("punctual", DUETIME), ("punctual", GRAPHILE), 0.5, figure="p99_ms"),
    over_own("CPU per job in the spike of 200,000, over that of 20,000", "spike-200k", "spike-20k", 1.3,
             figure="us_per_job"),
    over_own("Time for 200,000 jobs in 100,000 groups, over 10,000 groups", "groups-100k", "groups-10k", 1.2,
             figure="seconds"),
    over_own("The same: an executor's peak memory", "groups-100k", "groups-10k", 1.2, figure="peak_mb.executors"),
)]
SPEED = [
    Row("200,000 jobs due in one instant, until the last outcome is stored", "spike-200k", "jobs_per_s", RATE),
    Row("The same: the slowest run", "spike-200k", "jobs_per_s", RATE, pick=min),
    Row("The same: the fastest run", "spike-200k", "jobs_per_s", RATE, pick=max),
    Row("The same: starts by hint", "spike-200k", "hint_percent", PERCENT, at_least(95, "95%")),
    Row("50,000 due in one instant, on one executor: `async def`", "async-1", "jobs_per_s", RATE),
    Row("The same: plain `def`", "def-1", "jobs_per_s", RATE),
    Row("50,000 due in one instant, on two executors: `async def`", "async-2", "jobs_per_s", RATE),
    Row("The same: plain `def`", "def-2", "jobs_per_s", RATE),
    Row("The same: `async def` that raises", "failing", "jobs_per_s", RATE),
    Row("Every default, 30,000 jobs submitted and run: `async def`", "defaults-async", "jobs_per_s", RATE),
    Row("The same: plain `def`", "defaults-def", "jobs_per_s", RATE),
    Row("20,000 jobs due in one instant: p99 lateness", "spike-20k", "p99_ms", WHOLE_MS),
    Row("20,000 schedules due in one second: p99 lateness", "schedules", "p99_ms", WHOLE_MS,
        under(2000, "2 s")),
    Row(PUNCTUAL, "punctual", "p99_ms", MS, aim=at_most(10, "10 ms")),
    Row("The same: early starts, in all rounds", "punctual", "early", COUNT, at_most(0, "none")),
    Row("Submitted for now, on an idle system: median until start", "immediate", "p50_ms", MS,
        at_most(25, "25 ms"), at_most(10, "10 ms")),
    Row("Bulk submit, 1,000 a call (Duetime through its SDK, with automatic keys)", "bulk", "jobs_per_s", RATE),
    Row("Bulk submit, 1,000 a call (Duetime as bare HTTP)", "batches", "jobs_per_s", RATE),
    Row("The same, with keys", "batches", "keyed.jobs_per_s", RATE),
    Row("Single posts, 64 connections, one API process", "singles", "jobs_per_s", RATE,
        at_least(2500, "2,500/s"), at_least(5000, "5,000/s")),
    Row("Submitting and running at once", "sustained", "jobs_per_s", RATE),
    Row("The same for two minutes", "sustained-long", "jobs_per_s", RATE),
    Row("The same: median lag in the first quarter", "sustained-long", "first_lag_ms", WHOLE_MS),
    Row("The same: median lag in the last quarter", "sustained-long", "last_lag_ms", WHOLE_MS,
        Target("no growth (25% + 100 ms allowed)", lag_is_steady)),
    Row("20,000 jobs of 0.2 s on 200 slots (ideal: 20 s)", "slots", "seconds", "{:.2f} s",
        at_most(21, "21 s"), at_most(20.3, "20.3 s")),
    Row("A backlog of 43,000 such jobs while 72 a second come (ideal: 46 s)", "backlog", "seconds", SECONDS,
        at_most(50, "50 s"), at_most(47, "47 s")),
    Row("Quiet groups' jobs behind another's 1,000,000: the longest wait", "quiet-group", "max_ms", WHOLE_MS,
        at_most(2000, "2 s")),
    Row("200,000 jobs due in one instant, in 10,000 groups", "groups-10k", "seconds", "{:.2f} s"),
    Row("The same in 100,000 groups", "groups-100k", "seconds", "{:.2f} s"),
]
COST = [
    Row("CPU per job in the spike of 20,000", "spike-20k", "us_per_job", MICROSECONDS),
    Row("CPU per job in the spike of 200,000", "spike-200k", "us_per_job", MICROSECONDS),
    Row("Of that, in Postgres", "spike-200k", "us_per_job.postgres", MICROSECONDS),
    Row("Of that, in executors or workers", "spike-200k", "us_per_job.executors", MICROSECONDS),
    Row("Of that, in the dispatcher", "spike-200k", "us_per_job.dispatcher", MICROSECONDS),
    Row("Of that, in Kafka", "spike-200k", "us_per_job.kafka", MICROSECONDS),
    Row("CPU for an attempt that succeeds, in the spike of 50,000", "async-2", "us_per_job", MICROSECONDS),
    Row("CPU for one that fails", "failing", "us_per_job", MICROSECONDS),
    Row("A million jobs due: an executor's peak memory", "million", "peak_mb.executors", MB,
        under(200, "200 MB")),
    Row("A million jobs due: the dispatcher's peak memory", "million", "peak_mb.dispatcher", MB,
        under(500, "500 MB")),
    Row("200,000 jobs in 10,000 groups: an executor's peak memory", "groups-10k", "peak_mb.executors", MB),
    Row("The same in 100,000 groups", "groups-100k", "peak_mb.executors", MB),
    Row("Idle: the API's share of a core", "idle", "idle_percent.api", PERCENT, under(3, "3%")),
    Row("Idle: the dispatcher's", "idle", "idle_percent.dispatcher", PERCENT, under(3, "3%")),
    Row("Idle: an executor's", "idle", "idle_percent.executors", PERCENT, under(3, "3%")),
    Row("Idle: Postgres's", "idle", "idle_percent.postgres", PERCENT),
]
COMPARISONS = [
    Comparison(Row("200,000 jobs due in one instant", "spike-200k", "jobs_per_s", RATE), leading=True),
    Comparison(Row("20,000 due in one instant: p99 lateness", "spike-20k", "p99_ms", WHOLE_MS), less_is_better=True),
    Comparison(Row(PUNCTUAL, "punctual", "p99_ms", MS), leading=True, less_is_better=True),
    Comparison(Row("50,000 plain `def` jobs in one instant, on one executor", "def-1", "jobs_per_s", RATE)),
    Comparison(Row("50,000 plain `def` jobs in one instant, on two executors", "def-2", "jobs_per_s", RATE)),
    Comparison(Row("Every default, submitted and run: `async def`", "defaults-async", "jobs_per_s", RATE),
               leading=True, ours=ALONE),
    Comparison(Row("Every default, submitted and run: plain `def`", "defaults-def", "jobs_per_s", RATE),
               leading=True, ours=ALONE),
    Comparison(Row("Submitting and running at once", "sustained", "jobs_per_s", RATE), leading=True),
    Comparison(Row("Submitting and running at once for two minutes", "sustained-long", "jobs_per_s", RATE)),
    Comparison(Row("Submitting in bulk, through the SDK", "bulk", "jobs_per_s", RATE)),
    Comparison(Row("Submitting in bulk, as bare HTTP", "batches", "jobs_per_s", RATE)),
    Comparison(Row("Submitting in bulk, with keys of your own", "batches", "keyed.jobs_per_s", RATE)),
    Comparison(Row("Submitting one job a request, to one API process", "singles", "jobs_per_s", RATE)),
    Comparison(Row("A job for now, on an idle system: median time until it starts", "immediate", "p50_ms", MS),
               less_is_better=True),
]
PANELS = [
    Row("200,000 jobs due in one instant: jobs a second (more is better)", "spike-200k", "jobs_per_s", COUNT),
    Row("20,000 jobs due in one instant: p99 lateness (less is better)", "spike-20k", "p99_ms", WHOLE_MS),
    Row("Each at its own instant: p99 lateness (less is better; our Graphile Worker polls every 50 ms)",
        "punctual", "p99_ms", MS),
]
# fmt: on


def tables(results: Results) -> str:
    parts = (
        ratio_table(results, RATES),
        ratio_table(results, TIMES_AND_COSTS, "Ratio of times and costs"),
        table(results, "Workload", SPEED, EVERY_SYSTEM),
        table(results, "Cost", COST, EVERY_SYSTEM),
    )
    return "\n\n".join(parts)


def summary(results: Results) -> str:
    return standings(results, COMPARISONS, [DUETIME, ALONE], PEERS)


def headline(results: Results) -> str:
    return standings(results, COMPARISONS, [DUETIME], PEERS, short=True)


def chart(results: Results) -> str:
    return bar_chart(results, PANELS, EVERY_SYSTEM)


SUITE = Suite("speed", WORKLOADS, tables, summary, chart, rounds=3, headline=headline)
