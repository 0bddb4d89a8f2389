"""The stages of the scale suite, and the targets that their figures are held to."""

from contextlib import suppress
from dataclasses import replace
from statistics import median

from benchmarks.harness.results import NotMeasured, Results
from benchmarks.harness.suite import Suite, Workload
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
    cell,
    markdown,
    table,
    under,
)
from benchmarks.scale import flatness, steady
from benchmarks.scale.cron import cron_spike
from benchmarks.scale.databases import work_per_database
from benchmarks.scale.growth import READS, STAGES, growth
from benchmarks.scale.hour import hour
from benchmarks.scale.hourly import hourly
from benchmarks.scale.sizing import sizing
from benchmarks.scale.snapshot import snapshot
from benchmarks.scale.top_of_hour import top_of_hour
from benchmarks.systems.base import Fleet
from benchmarks.workloads.spikes import spike

KAFKA, ALONE = ["duetime"], ["duetime-postgres"]
DATABASES = (1, 2, 4)
BYTES = "{:,.0f} bytes"

# The quickest first.
WORKLOADS = [
    *(
        Workload(f"databases-{n}", work_per_database, 100_000, KAFKA, ALONE, Fleet(databases=n), once=True)
        for n in DATABASES
    ),
    Workload("one-off", spike, 300_000, KAFKA, ALONE, once=True),
    Workload("cron", cron_spike, 300_000, KAFKA, ALONE, once=True),
    Workload("steady", steady.steady, steady.SIZE, KAFKA, ALONE, once=True),
    Workload("snapshot", snapshot, 300, KAFKA, ALONE, once=True),
    Workload("huge-spike", spike, 3_300_000, KAFKA, ALONE, once=True),
    Workload("spike-before", spike, 200_000, KAFKA, ALONE, once=True, repeats=3),
    Workload("top-of-hour", top_of_hour, 10_000_000, KAFKA, ALONE, once=True),
    Workload("spike-after", spike, 200_000, KAFKA, ALONE, once=True, repeats=3),
    Workload("growth", growth, 10_000_000, KAFKA, ALONE, once=True),
    Workload("hourly", hourly, 10_000_000, KAFKA, ALONE, once=True),
    Workload(
        "hour",
        hour,
        3600,
        KAFKA,
        ALONE,
        Fleet(concurrency=None, handler="flaky"),
        once=True,
    ),
]


def memory_rows(group: str, title: str) -> list[Row]:
    early = f"mb_at_tenth_2.{group}"
    flat = Target("flat (10% allowed)", lambda r: r.value <= 1.1 * r.of(figure=early))
    return [
        Row(f"The same: {title} memory after two minutes", "hourly", early, MB),
        Row("And after ten", "hourly", f"mb_at_tenth_10.{group}", MB, flat),
    ]


def database_rows(figure: str, title: str) -> list[Row]:
    def share(n: int) -> Target:
        return Target(f"1/{n} (20% allowed)", lambda r: r.value <= 1.2 * r.of(workload="databases-1") / n)

    return [
        Row(f"{title} per 1,000 jobs, with one database", "databases-1", figure, COUNT),
        *(Row(f"In the busiest of {n}", f"databases-{n}", figure, COUNT, share(n)) for n in DATABASES[1:]),
    ]


def shares_of_small_spikes(results: Results) -> list[float]:
    """The rate at the top of the hour, over that of each of the spikes just before and after it."""
    rate = results.median("top-of-hour", "duetime", "jobs_per_s")
    small = (results.values(name, "duetime", "jobs_per_s") for name in ("spike-before", "spike-after"))
    return [rate / each for rates in small for each in rates]


def top_of_hour_note(results: Results) -> str:
    shares = shares_of_small_spikes(results)
    return (
        f"The runs at minute 0 went at {median(shares):.0%} of the rate of 200,000 one-off jobs. That is the median "
        f"over the {len(shares)}\nspikes just before and after, which give {min(shares):.0%} to {max(shares):.0%}."
    )


NONE = at_most(0, "none")

# fmt: off
ROWS = [
    Row("10 million hourly schedules, for ten minutes: runs", "hourly", "jobs_per_s", RATE,
        at_least(2750, "about 2,800/s")),
    Row("The same: p99 lateness", "hourly", "p99_ms", WHOLE_MS, under(1000, "1 s")),
    Row("The same: slots", "hourly", "slots", COUNT),
    Row("The same: slots skipped, with a record", "hourly", "skipped", COUNT),
    Row("The same: slots unaccounted for", "hourly", "unaccounted", COUNT, NONE),
    Row("The same: repeated or stray runs", "hourly", "extra", COUNT, NONE),
    *memory_rows("dispatcher", "the dispatcher's"),
    *memory_rows("executors", "an executor's"),
    Row("The same: CPU per run, all processes", "hourly", "us_per_job", MICROSECONDS),
    Row("Of that, in Postgres", "hourly", "us_per_job.postgres", MICROSECONDS),
    Row("A run of a schedule that has a history: CPU in Postgres", "steady", "us_per_job.postgres", MICROSECONDS),
    Row("The same: write-ahead log", "steady", "wal_per_job", BYTES),
    Row("Disk per schedule, with indexes", "hourly", "bytes_per_schedule", BYTES),
    Row("Disk per run in history, with indexes", "hourly", "bytes_per_run", BYTES),
    Row("Creating a million schedules through the batch route", "growth", "schedules_per_s", RATE,
        at_least(5000, "5,000/s")),
    Row("Creating ten million, while they run", "hourly", "schedules_per_s", RATE, at_least(5000, "5,000/s")),
    Row("300,000 one-off jobs due in one second", "one-off", "jobs_per_s", RATE),
    Row("300,000 cron schedules over many zones, due in one second", "cron", "jobs_per_s", RATE,
        Target("within 20% of one-off jobs", lambda r: r.value >= 0.8 * r.of(workload="one-off"))),
    Row("3.3 million one-off jobs due at once, each run once", "huge-spike", "seconds", SECONDS),
    Row("The same: starts by hint", "huge-spike", "hint_percent", PERCENT),
    Row("The same: the dispatcher's peak memory", "huge-spike", "peak_mb.dispatcher", MB),
    Row("The same: an executor's peak memory", "huge-spike", "peak_mb.executors", MB),
    Row("3.3 million runs of 10 million schedules, due at minute 0, each run once", "top-of-hour", "seconds",
        SECONDS, aim=at_most(60, "60 s")),
    Row("The same: runs", "top-of-hour", "jobs_per_s", RATE,
        Target("85% of the rate of 200,000", lambda r: median(shares_of_small_spikes(r.results)) >= 0.85)),
    Row("The same: making the jobs beforehand", "top-of-hour", "making_s", SECONDS),
    Row("The same: jobs made only after minute 0", "top-of-hour", "made_late", COUNT, NONE),
    Row("The same: early starts", "top-of-hour", "early", COUNT, NONE),
    Row("The same: starts by hint", "top-of-hour", "hint_percent", PERCENT),
    Row("The same: the dispatcher's peak memory", "top-of-hour", "peak_mb.dispatcher", MB),
    Row("An hour of submits, schedules and retries: starts", "hour", "jobs_per_s", RATE),
    Row("The same: jobs and schedules that started too often or too seldom", "hour", "miscounted", COUNT, NONE),
    Row("The same: early starts", "hour", "early", COUNT, NONE),
    Row("The same: p99 lateness in minutes 11 to 20", "hour", "early.p99_ms", MS),
    Row("And in minutes 51 to 60", "hour", "late.p99_ms", MS, flatness.LATENESS),
    Row("And in the worst minute", "hour", "worst_p99_ms", MS, under(1000, "1 s")),
    Row("The same: the live table's indexes in minutes 11 to 20", "hour", "early.index_mb", MB),
    Row("And in minutes 51 to 60", "hour", "late.index_mb", MB, flatness.INDEXES),
    Row("The same: the most that any process's memory grew between those", "hour", "growth_percent", PERCENT,
        flatness.MEMORY),
    Row("A snapshot held for five minutes at 1,000 jobs a second: p99 lateness", "snapshot", "p99_ms",
        WHOLE_MS, under(1000, "1 s")),
    Row("The same, in the last minute", "snapshot", "last_p99_ms", WHOLE_MS, under(1000, "1 s")),
    *database_rows("rows_written", "Rows written"),
    *database_rows("buffers", "Buffers read"),
]
SUMMARY = [
    Row("10 million hourly schedules: runs", "hourly", "jobs_per_s", RATE),
    Row("10 million hourly schedules: p99 lateness", "hourly", "p99_ms", WHOLE_MS),
    Row("Creating a million schedules in batches", "growth", "schedules_per_s", RATE),
    Row("3.3 million runs of 10 million schedules, due at minute 0: time to run them all", "top-of-hour",
        "seconds", SECONDS),
    Row("The same: the dispatcher's peak memory", "top-of-hour", "peak_mb.dispatcher", MB),
    Row("The same: an executor's peak memory", "top-of-hour", "peak_mb.executors", MB),
    Row("An hour at 1,500 jobs a second: p99 lateness in minutes 11 to 20", "hour", "early.p99_ms", MS),
    Row("An hour at 1,500 jobs a second: p99 lateness in minutes 51 to 60", "hour", "late.p99_ms", MS),
    Row("Disk per schedule, with indexes", "hourly", "bytes_per_schedule", BYTES),
    Row("Disk per finished job, with indexes", "hourly", "bytes_per_run", BYTES),
]
# fmt: on


def no_growth(slack: float, unit: str) -> Target:
    def is_met(r: Reading) -> bool:
        first, *later = (r.of(figure=f"{stage}.{r.row.figure}") for stage in STAGES)
        return max(later) <= 1.5 * first + slack

    return Target(f"no growth (50% + {slack:g} {unit} allowed)", is_met)


GROWTH = [
    Row(
        "Idle: Postgres and the services, of one core",
        "growth",
        "idle_percent",
        PERCENT,
        no_growth(1, "point"),
    ),
    *(Row(f"`GET {read}`", "growth", f"median_ms.{read}", MS, no_growth(2, "ms")) for read in READS),
    Row("The slowest single read", "growth", "slowest_ms", MS),
]


def growth_table(results: Results) -> str:
    columns = {"As the data grows": [row.title for row in GROWTH]}
    for stage, title in STAGES.items():
        columns[title] = [
            cell(results, replace(row, figure=f"{stage}.{row.figure}"), "duetime") for row in GROWTH
        ]
    columns["Must reach"] = [row.must.verdict(Reading(results, row)) if row.must else "" for row in GROWTH]
    return markdown(columns, numeric=list(STAGES.values()))


def tables(results: Results) -> str:
    parts = [table(results, "At scale", ROWS, [*KAFKA, *ALONE])]
    with suppress(NotMeasured):
        parts.append(top_of_hour_note(results))
    parts.append(growth_table(results))
    with suppress(NotMeasured):
        parts.append(sizing(results))
    return "\n\n".join(parts)


def summary(results: Results) -> str:
    parts = [table(results, "At scale", SUMMARY, KAFKA)]
    with suppress(NotMeasured):
        parts.append(top_of_hour_note(results))
    with suppress(NotMeasured):
        parts.append(sizing(results))
    return "\n\n".join(parts)


def headline(results: Results) -> str:
    shown = {("top-of-hour", "seconds"), ("hour", "late.p99_ms")}
    rows = [row for row in SUMMARY if (row.workload, row.figure) in shown and cell(results, row, "duetime")]
    return table(results, "At scale", rows, KAFKA)


SUITE = Suite("scale", WORKLOADS, tables, summary, headline=headline)
