"""Stores the progress and the checkpoints of running jobs."""

from collections.abc import Sequence
from typing import Literal, NamedTuple
from uuid import UUID

from duetime_core.db.database import Fetcher
from duetime_core.jobs.outcomes import storable

Answer = Literal["stored", "locked", "stale"]
"""With `locked`, another transaction held the job's row, and the checkpoint can be sent again."""


class JobProgress(NamedTuple):
    id: UUID
    fence: int
    done: float
    total: float | None
    message: str | None


class Checkpoint(NamedTuple):
    id: UUID
    fence: int
    token: int
    serial: int
    """Higher for each checkpoint of an attempt, and unique within a batch."""
    value: str


async def save_progress(database: Fetcher, reports: Sequence[JobProgress]) -> None:
    """At most one for each attempt. One is dropped if its job has started again since."""
    ids, fences, dones, totals, messages = zip(*reports, strict=True)
    texts = [message and storable(message) for message in messages]
    await database.fetch("save_progress", ids=ids, fences=fences, dones=dones, totals=totals, messages=texts)


async def save_checkpoints(database: Fetcher, checkpoints: Sequence[Checkpoint]) -> dict[int, Answer]:
    """At most one for each attempt. The answers are by serial."""
    ids, fences, tokens, serials, values = zip(*checkpoints, strict=True)
    rows = await database.fetch(
        "save_checkpoints", ids=ids, fences=fences, tokens=tokens, serials=serials, values=values
    )
    return {row["serial"]: row["answer"] for row in rows}


async def read_completed(database: Fetcher, ids: Sequence[UUID]) -> set[UUID]:
    """Of these running jobs, those whose `job.complete` has committed."""
    return {row["id"] for row in await database.fetch("read_completed", ids=ids)}
