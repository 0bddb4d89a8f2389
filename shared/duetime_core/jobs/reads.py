"""Finds jobs, wherever in their life they are."""

import math
from datetime import UTC, datetime, time, timedelta
from functools import partial
from uuid import UUID

import msgspec
from msgspec import Raw, structs

from duetime._time import EPOCH
from duetime._wire import chains, debounce, fields, ids
from duetime._wire.filters import JobMatch
from duetime._wire.records import Attempt, Backoff, JobRecord, Page, Progress
from duetime.errors import NotFound
from duetime_core.db import pages
from duetime_core.db.cluster import Store
from duetime_core.db.database import Database, Fetcher, Row
from duetime_core.jobs.lead_time import MOST_AHEAD

GROUP_CAP = 5000
"""Jobs in one scan for an `error_group`, whose patterns are costly on long errors."""

_PLACES = {"waiting": "live", "running": "live", "dead": "dead"}
_SLACK = timedelta(minutes=1)
"""Covers how far a transaction's `now()` may lie from the moment of its write."""
_SCHEDULE_SCANS = 7
"""One for each sixth of the day in history, and one for the other jobs. They share the cap."""
_FAR = datetime(9000, 1, 1, tzinfo=UTC)
_CONVERTED = {"id", "schedule_id", "backfill_id", "payload", "result", "backoff", "debounce", "attempts"}
_CONVERTED |= {"batch", "then", "then_id", "previous_result", "progress", "checkpoint"}
_AS_STORED = [name for name in JobRecord.__struct_fields__ if name not in _CONVERTED]
_decode_attempts = msgspec.json.Decoder(list[Attempt]).decode
_decode_progress = msgspec.json.Decoder(Progress).decode


async def get(store: Store, id: UUID, owner: str | None) -> JobRecord:
    """If `owner` is None, the result is not limited to one owner.

    The id of a debounced submit gives the job that it joined, so go on with the answer's own id.
    """
    database, match = store.for_id(id), JobMatch(owner=owner)
    for job in (await read(database, [id], match)).values():
        return job
    for job_id in (await jobs_of_merged(database, [id])).values():
        for job in (await read(database, [job_id], match)).values():
            return job
    raise NotFound(f"There is no job {id}. Finished jobs are kept only for the retention period.")


async def jobs_of_merged(database: Fetcher, submit_ids: list[UUID]) -> dict[UUID, UUID]:
    """For those of the debounced submits that have joined a job, that job's id."""
    return {row["id"]: row["job_id"] for row in await database.fetch("read_merged_submits", ids=submit_ids)}


async def id_by_key(store: Store, owner: str, type: str, key: str, sequence: str | None = None) -> UUID:
    digest = ids.key_digest(owner, type, key, sequence)
    shard = ids.shard_of_digest(digest) if sequence is None else ids.shard_of_sequence(owner, sequence)
    for row in await store.for_shard(shard).fetch("read_keys", digests=[digest]):
        job_id: UUID = row["job_id"]
        return job_id
    where = ". If it is in a sequence, give that too" if sequence is None else f" in {fields.shown(sequence)}"
    raise NotFound(f"No job of type {fields.shown(type)} has the key {fields.shown(key)}{where}.")


async def search(store: Store, match: JobMatch, cursor: UUID | None, limit: int) -> Page[JobRecord]:
    return await pages.page(store, partial(scan, match=match), partial(read, match=match), cursor, limit)


async def scan(database: Database, before: UUID, limit: int, *, match: JobMatch) -> pages.Scan:
    if match.schedule_id:
        statement = "scan_schedule_jobs"
    elif match.batch:
        statement = "scan_batch_jobs"
    elif match.statuses == ("running",):
        statement = "scan_running_jobs"
    else:
        statement = "scan_jobs" if match.owner is None else "scan_owned_jobs"
    places = {_PLACES.get(status, "history") for status in match.statuses}
    if match.finished_after or match.finished_before:
        places.discard("live")
    # An id holds the time at which its job was made, or a slot that is at most a little ahead of that.
    # Ids give no lower bound, since a slot's job can be made any time later. But no job ends before it is
    # made.
    made_before = min(_tame(match.created_before, _FAR), _tame(match.finished_before, _FAR))
    ended_after = max(_tame(match.finished_after, EPOCH), _tame(match.created_after, EPOCH) - _SLACK)
    cap = min(pages.CAP, GROUP_CAP) if match.error_group else pages.CAP
    if match.schedule_id and "history" in places:
        cap = math.ceil(cap / _SCHEDULE_SCANS)
    rows = await database.fetch(
        statement,
        places=list(places),
        before=min(before, ids.first_id_at(made_before + MOST_AHEAD + _SLACK)),
        first_day=_day_of(ended_after),
        end_day=_day_of(_tame(match.finished_before, _FAR) - timedelta.resolution) + timedelta(days=1),
        cap=cap,
        limit=limit,
        **structs.asdict(match),
    )
    return pages.Scan.of(rows, limit)


def _tame(bound: datetime | None, default: datetime) -> datetime:
    """Clamps a time, so that adding to it or subtracting from it cannot overflow `datetime`."""
    return min(max(bound, EPOCH), _FAR) if bound else default


def _day_of(moment: datetime) -> datetime:
    return datetime.combine(moment.astimezone(UTC), time(), UTC)


async def read(database: Fetcher, job_ids: list[UUID], match: JobMatch) -> dict[UUID, JobRecord]:
    rows = await database.fetch("read_jobs", ids=job_ids, **structs.asdict(match))
    return {row["id"]: _record(row) for row in rows}


def _record(row: Row) -> JobRecord:
    job = JobRecord(
        id=str(row["id"]),
        schedule_id=row["schedule_id"] and str(row["schedule_id"]),
        backfill_id=row["backfill_id"] and str(row["backfill_id"]),
        batch=row["batch"] and str(row["batch"]),
        then=chains.recorded(row["then"]),
        then_id=str(ids.then_id(row["id"])) if row["then"] and row["status"] == "done" else None,
        previous_result=row["previous_result"] and Raw(row["previous_result"]),
        payload=Raw(row["payload"]),
        result=row["result"] and Raw(row["result"]),
        backoff=Backoff(row["backoff_initial"], row["backoff_max"]),
        debounce=row["debounce"] and debounce.read(row["debounce"]),
        attempts=_decode_attempts(row["earlier"] or "[]"),
        progress=row["progress"] and _decode_progress(row["progress"]),
        checkpoint=row["checkpoint"] and Raw(row["checkpoint"]),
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
