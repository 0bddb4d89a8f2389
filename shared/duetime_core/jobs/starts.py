"""Starts jobs, and keeps their leases."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from duetime._wire.lanes import Lane
from duetime_core.db.bookmark import Bookmark
from duetime_core.db.database import Database, Fetcher, NativeUUID, Row
from duetime_core.hints import messages


@dataclass(frozen=True, slots=True)
class Start:
    """One batch that starts together. Its random token names its lease, and later writes must show it."""

    lane: Lane
    executor: str
    lease: float
    token: int = field(default_factory=lambda: secrets.randbits(63))
    types: Sequence[str] | None = None
    """Jobs of other types are left for other executors. None stands for every type."""

    def parameters(self) -> dict[str, object]:
        return {
            "executor": self.executor,
            "lease": self.lease,
            "token": self.token,
            "types": self.types,
            **self.lane._asdict(),
        }


class Extras(NamedTuple):
    """The column `extras` of a started job. It is null where all of these have their defaults."""

    batch: str | None = None
    previous_result: str | None = None
    checkpoint: str | None = None
    backfilled_at: float | None = None
    plain: bool = True
    """It has no batch, `then` or sequence."""


def extras_of(row: Row) -> Extras:
    return Extras(*row["extras"] or ())


class Beat(NamedTuple):
    lost: set[int]
    """Tokens whose lease has been taken back."""
    interrupted: list[UUID]


async def start_hinted(database: Database, start: Start, batch: Sequence[bytes]) -> list[Row]:
    """Starts those of the hinted jobs that are due, waiting and on an unpaused queue.

    A job whose row is locked is left to the pull. The rows have the columns of `started_columns`.
    """
    return await database.fetch("start_hinted", ids=_ids(batch), **start.parameters())


async def start_overdue(
    database: Database, start: Start, bookmark: Bookmark, until: datetime, limit: int
) -> list[Row]:
    """The pull: starts the lane's oldest jobs that were due by `until`."""
    with bookmark.scan() as after:
        rows = await database.fetch(
            "start_overdue",
            after_at=after.at,
            after_id=after.id,
            until=until,
            limit=limit,
            **start.parameters(),
        )
    if len(rows) == limit:
        bookmark.reached(datetime.fromtimestamp(rows[-1]["due"], UTC), rows[-1]["id"])
    else:
        bookmark.exhausted(until)
    return rows


async def recover(database: Database, start: Start) -> list[Row]:
    """Returns the jobs of a start whose answer was lost, and renews its lease.

    It returns none if the start did not commit.
    """
    job_ids = await settle(database, start.token, start.lease)
    return await database.fetch("read_started", ids=job_ids, token=start.token)


async def settle(database: Fetcher, token: int, lease: float) -> list[UUID]:
    """Waits for a start with this token that is under way, and answers its jobs. One that comes later fails."""
    [row] = await database.fetch("settle_start", token=token, lease=lease)
    return list(row["job_ids"])


async def sift(
    database: Database, lane: Lane, batch: Sequence[bytes], types: Sequence[str] | None = None
) -> list[bytes]:
    """The hints that would still start a job. It writes nothing and needs no free slot."""
    rows = await database.fetch("sift_hinted", ids=_ids(batch), types=types, **lane._asdict())
    live = {row["id_bytes"] for row in rows}
    return [hint for hint in batch if hint[messages.ID] in live]


async def next_due(database: Database, lane: Lane, after: datetime) -> datetime | None:
    rows = await database.fetch("read_next_due", after=after, **lane._asdict())
    return rows[0]["run_at"] if rows else None


async def next_short_lived(database: Database, lane: Lane, after: datetime) -> datetime | None:
    """When to pull for the next job that expires within 3 s of being due, if one is due soon."""
    rows = await database.fetch("read_next_short_lived", lane=str(lane), after=after)
    return rows[0]["pull_at"] if rows else None


async def heartbeat(
    database: Database, executor: str, lease: float, renew: Sequence[int], drop: Sequence[int] = ()
) -> Beat:
    """Renews some leases, and drops others whose jobs all have their outcome stored."""
    [row] = await database.fetch("heartbeat", executor=executor, lease=lease, renew=renew, drop=drop)
    return Beat(set(renew).difference(row["renewed"]), row["interrupted"])


def _ids(batch: Sequence[bytes]) -> list[UUID]:
    return [NativeUUID(hint[messages.ID]) for hint in batch]
