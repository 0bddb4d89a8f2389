"""The least work that Duetime's design can do for a spike.

A fenced start of a batch by id, one asyncio task per job, and a fenced move of a batch to history. There is
no broker, telemetry, timeout or heartbeat, so it is a ceiling and not a product.

usage: python -m benchmarks.drivers.ceiling URL

It says "ready", and then reads its share of the spike as one line: [first, stop, due].
"""

import asyncio
import sys
import time
import uuid

import asyncpg
import msgspec
import uvloop

from benchmarks.drivers.recorder import record

BATCH = 1000
COLUMNS = """
    id uuid not null, run_at timestamptz not null, lease_until timestamptz, started_at timestamptz,
    created_at timestamptz default now(), fence int4 not null default 0, attempt int2 not null default 0,
    shard int2 not null default 1, dispatched bool not null default false, queue text default 'default',
    type text default 'bench', owner text default 'default', executor text, schedule_id uuid, payload json
"""
SCHEMA = f"""
    create table jobs ({COLUMNS}, primary key (id)) with (fillfactor = 45);
    create index on jobs (shard, run_at) where not dispatched;
    create index on jobs (queue, run_at);
    create table history ({COLUMNS}, finished_at timestamptz not null) partition by range (finished_at);
    create table history_all partition of history default;
    create index on history (id);
    create index on history (schedule_id, run_at) where schedule_id is not null
"""
START = """
    update jobs set fence = fence + 1, attempt = attempt + 1, started_at = now(), executor = 'pod-1',
        lease_until = now() + '30s'
    where id = any($1::uuid[]) and lease_until is null and run_at <= now()
    returning id, fence, type, payload
"""
FINISH = """
    with done as (
        delete from jobs j using unnest($1::uuid[], $2::int4[]) u(id, fence)
        where j.id = u.id and j.fence = u.fence returning j.*
    )
    insert into history select *, now() from done
"""
SETTINGS = dict.fromkeys(
    ["enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin", "jit"], "off"
)


def job_id(number: int) -> uuid.UUID:
    return uuid.UUID(int=(1 << 100) + number)


async def main(url: str) -> None:
    starter, finisher = [await asyncpg.connect(url, server_settings=SETTINGS) for _ in range(2)]
    print("ready", flush=True)
    first, stop, due = msgspec.json.decode(sys.stdin.readline())
    ids = [job_id(number) for number in range(first, stop)]
    outcomes: list[asyncpg.Record] = []
    any_outcome = asyncio.Event()

    async def run(row: asyncpg.Record) -> None:
        record(msgspec.json.decode(row[3])["order_id"], due)
        outcomes.append(row)
        any_outcome.set()

    async def start() -> None:
        await asyncio.sleep(due - time.time() + 0.002)
        for offset in range(0, len(ids), BATCH):
            for row in await starter.fetch(START, ids[offset : offset + BATCH]):
                asyncio.create_task(run(row))  # noqa: RUF006 (it never waits, so the loop holds it)

    async def finish() -> None:
        while await any_outcome.wait():
            any_outcome.clear()
            rows, outcomes[:] = outcomes[:], []
            await finisher.execute(FINISH, [row[0] for row in rows], [row[1] for row in rows])

    await asyncio.gather(start(), finish())


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1]))
