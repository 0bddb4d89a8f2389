"""Finds jobs, wherever in their life they are."""

from functools import partial
from uuid import UUID

import msgspec
from msgspec import Raw, structs

from duetime.errors import NotFound
from duetime.model import fields, ids
from duetime.model.filters import JobMatch
from duetime.model.records import Attempt, Backoff, JobRecord, Page
from duetime.store import pages
from duetime.store.cluster import Store
from duetime.store.database import Database, Fetcher, Row

_PLACES = {"waiting": "live", "running": "live", "dead": "dead"}
_AS_STORED = [
    name
    for name in JobRecord.__struct_fields__
    if name not in ("id", "schedule_id", "payload", "result", "backoff", "attempts")
]
_decode_attempts = msgspec.json.Decoder(list[Attempt]).decode


async def get(store: Store, id: UUID, owner: str | None) -> JobRecord:
    """With no owner, anyone's."""
    for job in (await read(store.for_id(id), [id], JobMatch(owner=owner))).values():
        return job
    raise NotFound(f"There is no job {id}. Finished jobs are kept only for the retention period.")


async def id_by_key(store: Store, owner: str, type: str, key: str) -> UUID:
    digest = ids.digest(owner, type, key)
    for row in await store.for_shard(ids.shard_of_digest(digest)).fetch("read_keys", digests=[digest]):
        job_id: UUID = row["job_id"]
        return job_id
    raise NotFound(f"No job of type {fields.shown(type)} has the key {fields.shown(key)}.")


async def search(store: Store, match: JobMatch, cursor: UUID | None, limit: int) -> Page[JobRecord]:
    return await pages.page(store, partial(scan, match=match), partial(read, match=match), cursor, limit)


async def scan(database: Database, before: UUID, limit: int, *, match: JobMatch) -> pages.Scan:
    if match.schedule_id:
        statement = "scan_schedule_jobs"
    else:
        statement = "scan_running_jobs" if match.statuses == ("running",) else "scan_jobs"
    places = list({_PLACES.get(status, "history") for status in match.statuses})
    rows = await database.fetch(
        statement, places=places, before=before, cap=pages.CAP, limit=limit, **structs.asdict(match)
    )
    return pages.Scan.of(rows, limit)


async def read(database: Fetcher, job_ids: list[UUID], match: JobMatch) -> dict[UUID, JobRecord]:
    rows = await database.fetch("read_jobs", ids=job_ids, **structs.asdict(match))
    return {row["id"]: _record(row) for row in rows}


def _record(row: Row) -> JobRecord:
    job = JobRecord(
        id=str(row["id"]),
        schedule_id=row["schedule_id"] and str(row["schedule_id"]),
        payload=Raw(row["payload"]),
        result=row["result"] and Raw(row["result"]),
        backoff=Backoff(row["backoff_initial"], row["backoff_max"]),
        attempts=_decode_attempts(row["earlier"] or "[]"),
        **{name: row[name] for name in _AS_STORED},
    )
    if job.status in ("running", "done"):  # Such an attempt is stored only in the job's own columns.
        job.attempts.append(
            Attempt(
                attempt=job.attempt,
                executor=row["executor"],
                started_at=row["started_at"],
                finished_at=job.finished_at,
                outcome="done" if job.status == "done" else None,
                error=None,
            )
        )
    return job
