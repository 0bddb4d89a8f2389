"""PgQueuer, tuned for throughput, with its tables in the default, fully logged, mode.

usage: python -m benchmarks.drivers.pgqueuer_peer (install | work | produce) URL

A producer reads one batch a line, and answers with the time at which it began to submit it.
"""

import sys
import time
from datetime import timedelta

import asyncpg
import msgspec
import uvloop
from pgqueuer import Job, Queries, QueueManager

from benchmarks.drivers.payload import PAYLOAD
from benchmarks.drivers.recorder import record

BATCH_SIZE = 500


async def work(queries: Queries) -> None:
    manager = QueueManager(queries)

    @manager.entrypoint("bench")
    async def bench(job: Job) -> None:
        record(msgspec.json.decode(job.payload)["order_id"], job.execute_after.timestamp())

    await manager.run(batch_size=BATCH_SIZE)


async def submit(
    db: asyncpg.Connection, queries: Queries, first: int, dues: list[float | None], keyed: bool
) -> None:
    numbers = range(first, first + len(dues))
    jobs = (["bench"] * len(dues), [PAYLOAD % number for number in numbers], [0] * len(dues))
    keys = [f"order-{number}" for number in numbers] if keyed else None
    if dues[0] is None:
        await queries.enqueue(*jobs, dedupe_key=keys)
        return
    # PgQueuer takes only a delay from now(). A transaction pins now(), which gives exact instants.
    async with db.transaction():
        now = (await db.fetchval("select now()")).timestamp()
        await queries.enqueue(*jobs, [timedelta(seconds=due - now) for due in dues], keys)


async def produce(db: asyncpg.Connection, queries: Queries) -> None:
    print(time.time(), flush=True)
    for line in sys.stdin:
        batch = msgspec.json.decode(line)
        began = time.time()
        await submit(db, queries, batch["first"], batch["dues"], batch["keyed"])
        print(began, flush=True)


async def main(role: str, url: str) -> None:
    db = await asyncpg.connect(url)
    queries = Queries.from_asyncpg_connection(db)
    match role:
        case "install":
            await queries.install()
        case "work":
            await work(queries)
        case "produce":
            await produce(db, queries)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
