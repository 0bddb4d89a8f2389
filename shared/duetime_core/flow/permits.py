"""The statements of an admission. Those that take a session belong in the transaction that holds the limit's lock."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

import msgspec

from duetime._wire.lanes import URGENCIES, Lane
from duetime_core.db import notices
from duetime_core.db.database import Database, Session, as_json
from duetime_core.flow.allowance import Allowance, Bucket
from duetime_core.flow.limits import Limit

WHOLE = ""
"""Stands for the whole limit where a tenant, which is an owner's group, could stand."""


class Permits(NamedTuple):
    """Those of one tenant in one lane."""

    tenant: str
    lane: str
    running: int
    waiting: int
    stale: bool = False
    """Whether one has waited for an executor for over a second."""
    moving: bool = False
    """Whether one that runs started within the last second."""


class Head(NamedTuple):
    """The earliest parked job of one tenant, type and lane. Heads sort in the order of their turns."""

    lap: int
    tenant: str
    due_in: float
    type: str
    lane: str
    database_id: UUID


class Ledger(NamedTuple):
    map_version: int
    permits: dict[UUID, list[Permits]]
    """By database."""


async def busy_types(database: Database) -> set[str]:
    return {row["type"] for row in await database.fetch("read_busy_types")}


async def admitted(database: Database, types: Sequence[str]) -> tuple[notices.Due, float]:
    """What `admit` has told executors, for those that cannot hear it, and when it last admitted a job."""
    rows = await database.fetch("read_admitted", types=types)
    due = notices.Due({Lane(row["queue"], row["urgency"]): row["run_at"] for row in rows if row["run_at"]})
    return due, max((row["admitted_at"] or 0.0 for row in rows), default=0.0)


def poll_gap(since_admission: float) -> float:
    """How long to wait before looking again, where no notice can be heard.

    A free place then stays empty for only a fraction of a job's length, and a limit at rest costs little.
    """
    return max(since_admission / 4, 0.01)


async def adopt_running(database: Database, limit: Limit) -> None:
    await database.fetch("adopt_running_jobs", types=limit.types)


async def lock(session: Session, limit: Limit, *, alone: bool) -> bool:
    [row] = await session.fetch("lock_limit", name=limit.name, alone=alone)
    return bool(row["locked"])


async def count(session: Session, limit: Limit) -> tuple[list[Permits], set[str]]:
    """Also answers the groups that are on hold, with `WHOLE` for a hold on the limit."""
    rows = await session.fetch("count_permits", name=limit.name, types=limit.types)
    held = {row["tenant"] for row in rows if row["lane"] is None}
    return [Permits(*row) for row in rows if row["lane"]], held


async def heads(
    session: Session, database_id: UUID, limit: Limit, cursors: Mapping[str, str], most: int
) -> list[Head]:
    """`cursors` has, for an urgency, the tenant that had the last turn."""
    rows = await session.fetch(
        "read_heads",
        types=limit.types,
        urgencies=URGENCIES,
        cursors=[cursors.get(urgency, "") for urgency in URGENCIES],
        limit=most,
    )
    return [
        Head(row["lap"], row["tenant"], row["due_in"], row["type"], row["lane"], database_id) for row in rows
    ]


async def admit(session: Session, turns: Mapping[Head, int]) -> list[Permits]:
    """Up to so many jobs from each head on. Executors hear of them as the transaction commits."""
    rows = await session.fetch(
        "admit_jobs",
        types=[head.type for head in turns],
        lanes=[head.lane for head in turns],
        tenants=[head.tenant for head in turns],
        counts=list(turns.values()),
    )
    return [Permits(row["tenant"], row["lane"], 0, row["count"]) for row in rows]


async def revoke(
    session: Session, limit: Limit, tenants: Collection[str], lanes: Collection[str]
) -> Counter[str]:
    """From the jobs of these tenants, and of these lanes, that have not started. Counts them by tenant."""
    rows = await session.fetch("revoke_permits", types=limit.types, tenants=list(tenants), lanes=list(lanes))
    return Counter({row["tenant"]: row["count"] for row in rows})


async def buckets(
    session: Session, limit: Limit, tenants: Sequence[str], *, unsettled: bool
) -> dict[str, Bucket]:
    rows = await session.fetch("read_buckets", name=limit.name, tenants=tenants, unsettled=unsettled)
    return {row["tenant"]: Bucket(row["spent"], row["waiting"], row["counted_at"]) for row in rows}


async def save_buckets(session: Session, limit: Limit, now: float, changed: Mapping[str, Allowance]) -> None:
    await session.fetch(
        "save_buckets",
        name=limit.name,
        shard=limit.shard,
        now=now,
        tenants=list(changed),
        spents=[each.spent for each in changed.values()],
        waitings=[each.waiting for each in changed.values()],
        full_ats=[each.full_at() for each in changed.values()],
    )


async def ledger(session: Session, limit: Limit) -> Ledger | None:
    for row in await session.fetch("read_ledger", name=limit.name):
        return Ledger(row["map_version"], msgspec.json.decode(row["permits"], type=dict[UUID, list[Permits]]))
    return None


async def save_ledger(session: Session, limit: Limit, ledger: Ledger) -> None:
    await session.fetch(
        "save_ledger",
        name=limit.name,
        shard=limit.shard,
        map_version=ledger.map_version,
        permits=as_json(ledger.permits),
    )
