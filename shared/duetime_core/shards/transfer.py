"""Moves the rows of some shards from one database to another.

Each side works in one transaction, with its tables locked. The target commits first, and only if its copy
matches. Until the source has committed too, the shards are the source's, and a second try starts afresh.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager
from typing import Any

from duetime.errors import SetupError, Unavailable
from duetime_core.db.database import Database, Session, beginning
from duetime_core.db.statements import Query, query
from duetime_core.jobs import retention
from duetime_core.schedules import zones

SHARD_OF = {
    "schedules": "duetime.shard_of(id)",
    "schedule_progress": "duetime.shard_of(id)",
    "skips": "duetime.shard_of(schedule_id)",
    "backfills": "duetime.shard_of(id)",
    "wakeups": "duetime.shard_of(schedule_id)",
    "sequence_heads": "duetime.shard_of(job_id)",
    "sequence_wakeups": "duetime.shard_of(job_id)",
    "keys": "duetime.shard_of(job_id)",
    "auto_keys": "get_byte(job_ids, 15) % 64",
    "job_progress": "duetime.shard_of(job_id)",
    "jobs": "duetime.shard_of(id)",
    "dead_jobs": "duetime.shard_of(id)",
    "history": "duetime.shard_of(id)",
    "batches": "duetime.shard_of(id)",
    "batch_changes": "duetime.shard_of(placed_by)",
    "batch_counts": "shard",
    "limit_buckets": "shard",
    "limit_ledgers": "shard",
}
"""Every table whose rows belong to one shard."""

_BUFFERED_CHUNKS = 4
_LOWEST_TOKEN = -(2**63)

ShowProgress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
"""From a table and its number of rows, to a function that is told how many more have been copied."""


async def transfer(source: Database, target: Database, shards: list[int], progress: ShowProgress) -> None:
    """Does nothing if the source has given the shards up already."""
    days = [partition.day for partition in await retention.partitions(source) if partition.attached]
    async with _locked(source) as giver:
        if not await giver.fetch("read_held_shards", shards=shards):
            return
        async with _blaming(giver), _locked(target) as taker:
            for day in days:
                await taker.fetch("make_partition", day=day)
            for table in SHARD_OF:
                await taker.connection.execute(_on(table, query("delete_moving_rows")), shards)
                [expected] = await giver.connection.fetch(_on(table, query("sum_moving_rows")), shards)
                with progress(table, expected["count"]) as advance:
                    await _stream(giver, taker, table, shards, advance)
                    [found] = await taker.connection.fetch(_on(table, query("sum_moving_rows")), shards)
                    if found != expected:
                        raise SetupError(
                            f"The copy of {table} in {target.name} differs from {source.name}, where nothing "
                            "was deleted. Look for triggers or changed columns, and run this again."
                        )
            await _copy_leases(giver, taker, shards)
            await _raise_last_place(taker, await _raise_last_place(giver, 0))
            await taker.fetch("adopt_tzdata", version=await zones.stored_version(giver))
        for table in SHARD_OF:
            await giver.connection.execute(_on(table, query("delete_moving_rows")), shards)
        await giver.fetch("give_up_shards", shards=shards)


@asynccontextmanager
async def _locked(database: Database) -> AsyncIterator[Session]:
    """Commits on the way out. After an error the connection is cut, which rolls back."""
    tables = ", ".join(f"duetime.{table}" for table in SHARD_OF)
    async with database.direct() as connection:
        await connection.execute(beginning())
        await connection.execute(query("prepare_transfer").text.format(tables=tables))
        yield Session(connection)
        await connection.execute("COMMIT")


@asynccontextmanager
async def _blaming(giver: Session) -> AsyncIterator[None]:
    """Reports a broken connection as the source's. The enclosing block would otherwise blame the target."""
    try:
        yield
    except Unavailable as error:
        if error.__cause__ and giver.connection.is_closed():
            raise error.__cause__ from None
        raise


async def _stream(
    giver: Session, taker: Session, table: str, shards: list[int], advance: Callable[[int], None]
) -> None:
    chunks: asyncio.Queue[bytes | None] = asyncio.Queue(_BUFFERED_CHUNKS)

    async def read() -> None:
        await giver.connection.copy_from_query(
            _on(table, query("copy_moving_rows")), shards, output=chunks.put
        )
        await chunks.put(None)

    async def received() -> AsyncIterator[bytes]:
        while (chunk := await chunks.get()) is not None:
            advance(chunk.count(b"\n"))
            yield chunk

    tasks: list[asyncio.Task[Any]] = [
        asyncio.create_task(read()),
        asyncio.create_task(taker.connection.copy_to_table(table, schema_name="duetime", source=received())),
    ]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _copy_leases(giver: Session, taker: Session, shards: list[int]) -> None:
    """The source keeps its rows, which run out like any lease that nobody renews."""
    after = _LOWEST_TOKEN
    while rows := await giver.fetch("read_moving_leases", after=after, shards=shards):
        await taker.fetch("adopt_leases", leases=f"[{','.join(row['lease'] for row in rows)}]")
        after = rows[-1]["token"]


async def _raise_last_place(session: Session, place: int) -> int:
    [row] = await session.fetch("raise_last_place", place=place)
    return int(row["place"])


def _on(table: str, statement: Query) -> str:
    return statement.text.format(table=table, shard=SHARD_OF[table])
