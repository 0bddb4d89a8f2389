"""What it costs to watch Duetime: tracing for each job, and the routes that dashboards and scrapes read."""

import asyncio
import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

import msgspec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.harness.command import command
from benchmarks.harness.errors import RunFailed
from benchmarks.harness.results import Figures, NotMeasured, Results
from benchmarks.harness.suite import Suite, Workload
from benchmarks.scale.copying import multiply_schedules
from benchmarks.systems.base import Batch, Fleet
from benchmarks.systems.duetime import DuetimeOnPostgres
from benchmarks.workloads.metering import cpu_per_job, metered
from benchmarks.workloads.pacing import in_batches
from benchmarks.workloads.spikes import spike

SYSTEM = "duetime"
ROUTES = ("/queues", "/forecast?horizon=24h", "/activity", "/status", "/jobs/{id}/why", "/metrics")
WATCH_SECONDS = 40
# The seconds between reads of each route, for the dashboard's overview and for Prometheus.
OVERVIEW = {"/queues": 5, "/status": 5, "/activity": 5, "/forecast": 30, "/schedules?silent=true": 30}
SCRAPE = {"/metrics": 5}
DAY = 86_400
# The cost of tracing is smaller than the spread between runs, so it takes many pairs.
ROUNDS = 9
PAIR = ("traced", SYSTEM), ("untraced", SYSTEM)


@contextmanager
def collector(received: list[bytes]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            if self.path == "/v1/traces":
                received.append(body)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


async def untraced(system: DuetimeOnPostgres, count: int, **environment: str) -> Figures:
    """From the submit to the stored outcome. Both runs restart the services, so that they are alike."""
    await system.processes.stop("dispatcher", "executors")  # In good order, so that they leave no leases.
    await system.stop()
    system.processes.env |= environment
    await system.start()
    await system.warm_up()
    async with metered(system) as usage:
        await in_batches(
            range(count), 1000, lambda some: system.submit(Batch(some.start, [time.time() + 1] * len(some)))
        )
        await system.drained(count)
    system.starts.read().verify(count)
    return {"jobs": count} | usage | cpu_per_job(usage, count)


async def traced(system: DuetimeOnPostgres, count: int) -> Figures:
    received: list[bytes] = []
    with collector(received) as url:
        figures = await untraced(
            system,
            count,
            OTEL_EXPORTER_OTLP_ENDPOINT=url,
            OTEL_TRACES_SAMPLER="parentbased_traceidratio",
            OTEL_TRACES_SAMPLER_ARG="0.01",
            OTEL_BSP_SCHEDULE_DELAY="1000",  # So that the exports fall inside the metered time.
        )
        await asyncio.sleep(2)
    batches = [
        batch for body in received for batch in ExportTraceServiceRequest.FromString(body).resource_spans
    ]
    spans = sum(len(scope.spans) for batch in batches for scope in batch.scope_spans)
    if spans < count / 100:
        raise RunFailed(f"only {spans:,} spans arrived for {count:,} jobs")
    return figures | {"spans": spans}


async def watched(system: DuetimeOnPostgres, count: int) -> Figures:
    """Half of the jobs are overdue and half are due within the day, beside as many schedules."""
    now, half = time.time(), count // 2
    await in_batches(
        range(count),
        1000,
        lambda some: system.submit(Batch(some.start, [now + DAY * (n - half) // count for n in some])),
    )
    timings = itertools.cycle([b'"spec":"0 0 1 1 *"', b'"spec":"0 9 * * *"', b'"spec":"every 1 day"'])
    await in_batches(
        range(max(count // 50, 1)),
        1000,
        lambda some: system.create_schedules(some, list(itertools.islice(timings, len(some)))),
    )
    await multiply_schedules(system.databases[0], 50)
    await system.databases[0].execute("vacuum analyze")
    job = msgspec.json.decode(await system.api.request("POST", "/jobs", b'{"type":"bench"}'))
    times: dict[str, list[float]] = {route: [] for route in (*ROUTES, "/healthz")}

    async def poll(route: str, every: float) -> None:
        end = time.monotonic() + WATCH_SECONDS
        while (began := time.monotonic()) < end:
            await system.api.request("GET", route.format(id=job["id"]))
            times[route].append(time.monotonic() - began)
            await asyncio.sleep(every)

    async with metered(system) as usage:
        await asyncio.gather(poll("/healthz", 0.05), *(poll(route, 2) for route in ROUTES))
    figures = {
        f"{group}_percent": 100 * usage[f"cpu_s.{group}"] / usage["metered_s"]
        for group in ("api", "postgres")
    }
    for route, seconds in times.items():
        figures |= {
            f"p50_ms.{route}": 1000 * sorted(seconds)[len(seconds) // 2],
            f"max_ms.{route}": 1000 * max(seconds),
        }
    return {"jobs": count} | usage | figures


async def watched_spike(system: DuetimeOnPostgres, count: int) -> Figures:
    """A spike under the reads of an open dashboard and of a scrape."""

    async def poll(route: str, every: float) -> None:
        while True:
            await system.api.request("GET", route)
            await asyncio.sleep(every)

    polls = asyncio.gather(*(poll(route, every) for route, every in (OVERVIEW | SCRAPE).items()))
    try:
        return await spike(system, count)
    finally:
        polls.cancel()
        with suppress(asyncio.CancelledError):
            await polls  # A read that failed fails the run.


def tracing_cost(results: Results) -> str:
    changes = [ratio - 1 for ratio in results.ratios("us_per_job", *PAIR)]
    return (
        f"Tracing 1% of jobs changes the CPU time of a job that does nothing by {median(changes):+.1%}. That is the "
        f"median of {len(changes)}\npairs of runs, which range from {min(changes):+.1%} to {max(changes):+.1%}."
    )


def tables(results: Results) -> str:
    lines = []
    with suppress(NotMeasured):
        on, off = (results.median(*side, "us_per_job") for side in PAIR)
        lines += [
            tracing_cost(results),
            f"The median run took {off:.1f} µs a job without tracing, and {on:.1f} µs with it.",
            "",
        ]
    with suppress(NotMeasured):
        alone, beside = (results.median(name, SYSTEM, "jobs_per_s") for name in ("spike", "watched-spike"))
        lines += ["| A million jobs due at once | Drained at |", "|---|---:|", f"| Alone | {alone:,.0f}/s |"]
        lines += [
            f"| With the overview open and a scrape | {beside:,.0f}/s ({beside / alone - 1:+.1%}) |",
            "",
        ]
    with suppress(NotMeasured):
        jobs, api, postgres = (
            results.median("watched", SYSTEM, name) for name in ("jobs", "api_percent", "postgres_percent")
        )
        lines += [
            f"With {jobs:,.0f} jobs waiting, as many schedules, and each route read every 2 s, the API used "
            f"{api:.0f}% of a core and Postgres {postgres:.0f}%. `/healthz` shows the wait for others.",
            *("", "| Route | Median | Slowest |", "|---|---:|---:|"),
        ]
        for route in (*ROUTES, "/healthz"):
            usual, worst = (
                results.median("watched", SYSTEM, f"{name}_ms.{route}") for name in ("p50", "max")
            )
            lines.append(f"| `{route}` | {usual:,.0f} ms | {worst:,.0f} ms |")
    return "\n".join(lines).strip()


def summary(results: Results) -> str:
    try:
        return tracing_cost(results)
    except NotMeasured:
        return "Not measured."


WORKLOADS = [
    Workload("untraced", untraced, 100_000, [SYSTEM]),
    Workload("traced", traced, 100_000, [SYSTEM]),
    Workload("spike", spike, 1_000_000, [SYSTEM], once=True),
    Workload("watched-spike", watched_spike, 1_000_000, [SYSTEM], once=True),
    Workload("watched", watched, 1_000_000, [SYSTEM], fleet=Fleet(executors=0, dispatchers=0), once=True),
]

if __name__ == "__main__":
    command(Suite("tracing", WORKLOADS, tables, summary, rounds=ROUNDS))(
        prog_name="python -m benchmarks.tracing"
    )
