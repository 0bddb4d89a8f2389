"""Makes millions of hourly schedules in SQL, each a copy of one that came in through the API.

A copy has its own id, name, payload and first slot, and the time of its first tick follows from the product's rule.
"""

import json
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime
from uuid import UUID

import asyncpg

from benchmarks.harness.errors import RunFailed
from benchmarks.scale.copying import COLUMNS
from benchmarks.systems.duetime import DuetimeOnPostgres, rfc3339
from benchmarks.workloads.pacing import together
from duetime._wire import ids
from duetime_core.jobs.lead_time import usual_lead

TABLES = "duetime.schedules", "duetime.schedule_progress"
CHUNK = 50_000
ORIGINAL_NUMBER = 987_654_321
# The original's first slot is this far off, so the times that depend on that slot are those after tomorrow.
ORIGINAL_AHEAD = 2 * 86_400
CLONES = """
    unnest($2::uuid[], $3::integer[], $4::float8[], $5::float8[]) as clone (id, number, slot_shift, wake_shift)
"""
CHANGED = {
    "id": "clone.id",
    "name": "'customer-' || clone.number",
    "payload": f"replace(original.payload, '{ORIGINAL_NUMBER}', clone.number::text)",
    "wake_at": "original.wake_at + clone.wake_shift * interval '1s'",
}
MOVED = """
    case when original.{0} > now() + interval '1 day' then original.{0} + clone.slot_shift * interval '1s'
    else original.{0} end
"""


async def clone_hourly(system: DuetimeOnPostgres, count: int, first_slot: Callable[[int], int]) -> None:
    """The services are stopped meanwhile, and the tables are vacuumed before they start again."""
    [database], slot = system.databases, math.ceil(time.time()) + ORIGINAL_AHEAD
    timing = b'"spec":"every 1 hour","start_at":"%b"' % rfc3339(slot)
    await system.create_schedules(range(ORIGINAL_NUMBER, ORIGINAL_NUMBER + 1), [timing])
    original = UUID(json.loads(await system.api.request("GET", "/schedules"))["items"][0]["id"])
    lead = usual_lead(original).total_seconds()
    if abs((await database.fetchval(f"select wake_at from {TABLES[1]}")).timestamp() + lead - slot) > 0.001:
        raise RunFailed("a schedule no longer wakes by `usual_lead`, so its copies would not be like it")
    await system.processes.stop("dispatcher", "executors")  # In good order, so that they leave no leases.
    await system.stop()
    statements = [await _statement(database, table) for table in TABLES]
    chunks = (range(first, min(first + CHUNK, count)) for first in range(0, count, CHUNK))

    async def load() -> None:
        connection = await asyncpg.connect(system.urls[0])
        try:
            for numbers in chunks:
                new = ids.new_ids(datetime.now(UTC), [number % ids.SHARDS for number in numbers])
                slots = [first_slot(number) - slot for number in numbers]
                wakes = [
                    by + lead - usual_lead(id).total_seconds() for id, by in zip(new, slots, strict=True)
                ]
                for statement in statements:
                    await connection.execute(statement, original, new, numbers, slots, wakes)
                if numbers.stop % (20 * CHUNK) == 0:
                    print(f"    cloned {numbers.stop:,} of {count:,}", flush=True)
        finally:
            connection.terminate()

    await together(2, load)
    await database.execute(f"vacuum analyze {', '.join(TABLES)}")
    await database.execute("checkpoint")
    await system.start()
    await system.api.request("DELETE", f"/schedules/{original}")


async def _statement(database: asyncpg.Connection, table: str) -> str:
    values = [
        CHANGED.get(name, MOVED.format(name) if is_time else f'original."{name}"')
        for name, is_time in await database.fetch(COLUMNS, table)
    ]
    original = f"with original as materialized (select * from {table} where id = $1)"
    return f"{original} insert into {table} select {', '.join(values)} from original, {CLONES}"
