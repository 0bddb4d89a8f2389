"""Which dispatchers and executors are alive, and what they serve."""

import hashlib
import time
from collections import Counter
from collections.abc import Awaitable, Sequence
from importlib import metadata
from typing import Any, Literal, NamedTuple

import msgspec

from duetime._wire.ids import SHARDS
from duetime._wire.lanes import Lane
from duetime._wire.records import (
    BrokerStatus,
    DatabaseStatus,
    DispatcherStatus,
    ExecutorStatus,
    InstallationStatus,
    ShardStatus,
)
from duetime_core.db import schema
from duetime_core.db.cluster import Store
from duetime_core.db.database import Database, Row, as_json

VERSION = metadata.version("duetime")


class _Seen(NamedTuple):
    schema_version: int
    holders: dict[int, str | None]
    processes: list[dict[str, Any]]


class Others(NamedTuple):
    """What an executor needs to know of the other ones."""

    peers: dict[str, bool]
    """Those that serve the same lanes with the same types in the same way, and whether each has lately been full."""
    mixed: set[Lane]
    """The lanes in which some executor lacks one of its types."""


async def report(
    database: Database,
    service: Literal["api", "dispatcher", "executor"],
    name: str,
    lasts: float,
    **details: object,
) -> None:
    """Records that this process is alive, and uses the answer to follow the database's clock."""
    text = _as_text(database, details)
    await _timed(
        database, database.fetch("report_presence", name=name, service=service, lasts=lasts, details=text)
    )


async def report_executor(
    database: Database,
    name: str,
    lasts: float,
    lanes: Sequence[Lane],
    types: Sequence[str],
    **details: object,
) -> Others:
    served = as_json([sorted(lanes), sorted(types), details["broker"]])
    kind = hashlib.sha256(served.encode()).hexdigest()[:16]
    text = _as_text(database, details | {"types": types, "kind": kind})
    row = await _timed(
        database,
        database.fetch(
            "report_executor",
            name=name,
            service="executor",
            lasts=lasts,
            details=text,
            types=types,
            kind=kind,
        ),
    )
    return Others(
        dict(zip(row["names"], row["were_full"], strict=True)), {Lane(*pair) for pair in row["mixed"]}
    )


def _as_text(database: Database, details: dict[str, object]) -> str:
    return as_json(
        details | {"version": VERSION, "clock_offset": round(time.time() - database.clock.time(), 3)}
    )


async def _timed(database: Database, reporting: Awaitable[list[Row]]) -> Row:
    sent = time.monotonic()
    [row] = await reporting
    database.clock.observe(row["now"], sent, time.monotonic())
    return row


async def leave(database: Database, name: str) -> None:
    await database.fetch("leave", name=name)


async def forget_the_gone(database: Database) -> None:
    await database.fetch("forget_processes")


async def register_lanes(database: Database, lanes: Sequence[Lane]) -> None:
    queues, urgencies = zip(*lanes, strict=True)
    await database.fetch("register_lanes", queues=queues, urgencies=urgencies)


async def served_lanes(database: Database) -> dict[Lane, int]:
    """Every lane that has been served, with the number of executors that it has now."""
    return {
        Lane(row["queue"], row["urgency"]): row["executors"] for row in await database.fetch("read_lanes")
    }


async def status(store: Store) -> InstallationStatus:
    seen = await store.on_each(_look)
    holders = {shard: holder for view in seen.values() for shard, holder in view.holders.items()}
    held = Counter(holders.values())
    processes = {process["name"]: process for view in seen.values() for process in view.processes}.values()
    brokers = [process["broker"] for process in processes if process["broker"] is not None]
    return InstallationStatus(
        version=VERSION,
        now=store.now(),
        databases=[
            DatabaseStatus(
                name=database.name,
                reachable=database in seen,
                shards=len(store.shards_of(database)),
                schema_version=seen[database].schema_version if database in seen else None,
            )
            for database in store.databases
        ],
        shards=[
            ShardStatus(shard=shard, database=store.name_for(shard), dispatcher=holders.get(shard))
            for shard in range(SHARDS)
        ],
        dispatchers=[
            msgspec.convert(process | {"shards": held[process["name"]]}, DispatcherStatus)
            for process in processes
            if process["service"] == "dispatcher"
        ],
        executors=[
            msgspec.convert(process, ExecutorStatus)
            for process in processes
            if process["service"] == "executor"
        ],
        broker=BrokerStatus(
            mode="kafka" if brokers else "postgres", reachable=all(brokers) if brokers else None
        ),
    )


async def _look(database: Database) -> _Seen:
    schema_version, _ = await schema.read_version(database)
    holders = {row["shard"]: row["holder"] for row in await database.fetch("read_shard_leases")}
    processes = [
        dict(row) | msgspec.json.decode(row["details"]) for row in await database.fetch("read_processes")
    ]
    return _Seen(schema_version, holders, processes)
