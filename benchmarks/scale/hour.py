"""An hour of steady load: submits through the SDK, schedules and retries, sampled every minute."""

import asyncio
import json
import math
import time
from array import array
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.drivers.payload import FAILS_ONE_IN, payload
from benchmarks.harness.errors import RunFailed
from benchmarks.harness.results import Figures
from benchmarks.harness.starts import RECORD_BYTES, Starts
from benchmarks.scale.flatness import SAMPLES, judged
from benchmarks.systems.duetime import DuetimeOnPostgres, rfc3339
from benchmarks.workloads.metering import cpu_per_job, metered
from benchmarks.workloads.pacing import in_batches, sleep_until
from duetime import AsyncClient

CALLS_PER_SECOND = 20
# Each call is one `submit` and one `submit_many`, of this many jobs together: 1,000 a second.
JOBS_PER_CALL = 50
SCHEDULED_PER_SECOND = 500
# One submitted job in so many is due half a sample later, and the others a moment after the submit.
LATER_ONE_IN = 10
AHEAD_SECONDS = 0.5
SETUP_SECONDS = 3
INDEX_BYTES = """
    select indexrelid::regclass::text, pg_relation_size(indexrelid) from pg_index
    where indrelid = 'duetime.jobs'::regclass
"""


async def hour(system: DuetimeOnPostgres, seconds: int) -> Figures:
    key = await system.processes.run(
        *system.command(), "keys", "create", "--owner", "bench", "--role", "admin"
    )
    every = max(2, seconds // SAMPLES)
    seconds, schedules = every * SAMPLES, every * SCHEDULED_PER_SECOND
    submitted = seconds * CALLS_PER_SECOND * JOBS_PER_CALL
    first = math.ceil(time.time() + SETUP_SECONDS + schedules / 2000)
    await _create_schedules(system, range(submitted, submitted + schedules), first, every)
    expected = [1] * submitted + [SAMPLES] * schedules
    expected[::FAILS_ONE_IN] = [2 * runs for runs in expected[::FAILS_ONE_IN]]
    await sleep_until(first)
    async with metered(system) as usage:
        samples, _ = await asyncio.gather(
            _watch(system, first, every), _submit(system, key, first, seconds, every)
        )
        await system.drained(sum(expected))
    runs = Counter(system.starts.read().numbers)
    wrong = sum(runs[number] != times for number, times in enumerate(expected))
    figures = {"seconds": seconds, "jobs_per_s": sum(expected) / seconds, "miscounted": wrong}
    series = {
        f"sample_{n}.{name}": value for n, each in enumerate(samples, 1) for name, value in each.items()
    }
    return figures | judged(samples) | usage | cpu_per_job(usage, sum(expected)) | series


async def _create_schedules(system: DuetimeOnPostgres, numbers: range, first: int, every: int) -> None:
    """Each has one slot in every sample, and runs it even if it is late, so that the runs can be counted."""

    def timing(number: int) -> bytes:
        start = first + number % every
        bounds = rfc3339(start), rfc3339(start + every * (SAMPLES - 1) + 1)
        return b'"spec":"every %ds","start_at":"%b","end_at":"%b","misfire":"run_all"' % (every, *bounds)

    await in_batches(numbers, 1000, lambda some: system.create_schedules(some, map(timing, some)))
    if time.time() > first:
        raise RunFailed("creating the schedules took until after their first slot")


async def _submit(system: DuetimeOnPostgres, key: str, first: int, seconds: int, every: int) -> None:
    """Due times are fixed in advance, so a slow submit counts as lateness. The client adds its own keys."""

    def job(number: int, due: float) -> dict[str, object]:
        due += AHEAD_SECONDS + (every / 2 if number % LATER_ONE_IN == 1 else 0)
        return {"type": "bench", "payload": payload(number), "run_at": rfc3339(due).decode()}

    async with AsyncClient(f"http://127.0.0.1:{system.api.port}", key) as client:
        for call in range(seconds * CALLS_PER_SECOND):
            await sleep_until(at := first + call / CALLS_PER_SECOND)
            one, *many = (job(n, at) for n in range(call * JOBS_PER_CALL, (call + 1) * JOBS_PER_CALL))
            await asyncio.gather(client.submit(**one), client.submit_many(many))


async def _watch(system: DuetimeOnPostgres, first: int, every: int) -> list[Figures]:
    """Each sample is also added to a file at once, so that a run which is cut short still shows its course."""
    samples, path, read = [], system.starts.folder.with_name("samples.jsonl"), Counter[Path]()
    for number in range(1, SAMPLES + 1):
        await sleep_until(first + number * every)
        await system.api.request("GET", "/metrics")
        indexes = dict(await system.databases[0].fetch(INDEX_BYTES))
        sample = _new_starts(system, read).lateness() | _memory(system)
        sample["index_mb"] = sum(indexes.values()) / 1e6
        sample["table_mb"] = await system.total("select pg_table_size('duetime.jobs')") / 1e6
        samples.append(sample)
        with path.open("a") as file:
            print(json.dumps({"sample": number} | sample | {"index_bytes": indexes}), file=file)
        print(
            f"    {number}/{SAMPLES}: p99 {sample['p99_ms']:,.0f} ms, indexes {sample['index_mb']:.1f} MB",
            flush=True,
        )
    return samples


def _new_starts(system: DuetimeOnPostgres, read: Counter[Path]) -> Starts:
    values = array("d")
    for path in system.starts.folder.iterdir():
        with path.open("rb") as file:
            file.seek(read[path])
            data = file.read()
        whole = len(data) - len(data) % RECORD_BYTES
        values.frombytes(data[:whole])
        read[path] += whole
    if not values:
        raise RunFailed("no job started during a whole sample")
    return Starts(values[0::3], values[1::3], values[2::3])


def _memory(system: DuetimeOnPostgres) -> Figures:
    """Of each of Duetime's processes. An executor is two: its supervisor, and then its worker."""
    memory = {}
    for group in ("api", "dispatcher", "executors"):
        parents = [psutil.Process(process.pid) for process in system.processes.groups[group]]
        family = [each for parent in parents for each in (parent, *parent.children(recursive=True))]
        memory |= {f"mb.{group}_{n}": each.memory_info().rss / 1e6 for n, each in enumerate(family, 1)}
    return memory
