"""The store, driven by hand: a test takes the services' steps itself, one at a time."""

import json
import uuid
from datetime import timedelta

import pytest
from msgspec import structs

from duetime._wire import ids
from duetime._wire.decoding import decode
from duetime._wire.jobs import new_job
from duetime._wire.lanes import Lane
from duetime._wire.requests import JobRequest, ScheduleEdit, ScheduleRequest
from duetime._wire.schedules import new_schedule
from duetime_core.db.bookmark import Bookmark
from duetime_core.db.cluster import Store
from duetime_core.flow import sequences
from duetime_core.hints import messages
from duetime_core.jobs import finishes, starts, submit, sweeps
from duetime_core.jobs import reads as job_reads
from duetime_core.jobs.outcomes import Outcome
from duetime_core.schedules import edits as schedule_edits
from duetime_core.schedules import reads as schedule_reads
from duetime_core.schedules import ticking

LANE = Lane("default", "normal")
OWNER = "default"
ALL_SHARDS = range(ids.SHARDS)


def request(kind, **fields):
    return decode(json.dumps(fields, default=str).encode(), kind)


class Desk:
    def __init__(self, store):
        self.store, self.database = store, store.databases[0]

    async def sql(self, statement, *arguments):
        return await self.database.transact(lambda session: session.connection.fetch(statement, *arguments))

    def placed(self, shard=None, **fields):
        body = request(JobRequest, **{"type": "note"} | fields)
        job = new_job(body, body.type, body.key, OWNER, self.store.now())
        return submit.Placed(job, shard or 0 if job.shard() is None else job.shard())

    async def submit(self, **fields):
        [submitted] = await submit.submit(self.database, [self.placed(**fields)])
        return submitted.id

    async def job(self, id):
        return await job_reads.get(self.store, id, None)

    async def start(self, *job_ids, lane=LANE, executor="a"):
        """By hint. Gives an outcome of `done` for each job that started, for the test to alter and send."""
        start = starts.Start(lane, executor, lease=30)
        rows = await starts.start_hinted(
            self.database, start, [messages.encode(id.bytes, 0) for id in job_ids]
        )
        return [_done(row, start) for row in rows]

    async def pull(self, limit=1000, lane=LANE):
        start, any_time = starts.Start(lane, "a", lease=30), self.store.now() + timedelta(days=1)
        rows = await starts.start_overdue(self.database, start, Bookmark(), any_time, limit)
        return [_done(row, start) for row in rows]

    async def finish(self, *outcomes, **changes):
        return await finishes.finish(
            self.database, [structs.replace(outcome, **changes) for outcome in outcomes]
        )

    async def expire_leases(self):
        await self.sql("UPDATE duetime.leases SET expires_at = now() - interval '1s'")

    async def sweep(self):
        await sweeps.end_expired(self.database, Bookmark())
        return (await sweeps.take_back(self.database, Bookmark()))[0]

    async def schedule(self, spec, **fields):
        body = request(ScheduleRequest, **{"spec": spec, "job": {"type": "note"}} | fields)
        new = new_schedule(body, OWNER, self.store.now())
        [result] = await schedule_edits.create(self.store, [new], update=False)
        return uuid.UUID(result.id)

    async def edit_schedule(self, id, **fields):
        return await schedule_edits.edit(self.store, id, None, request(ScheduleEdit, **fields))

    async def tick(self):
        await ticking.deliver_wakeups(self.database, Bookmark())
        return (await ticking.tick_waking(self.database, ALL_SHARDS, Bookmark()))[0]

    async def pass_turns(self):
        await sequences.place_due_runs(self.database)
        return await sequences.pass_turns(self.database, Bookmark())

    async def runs(self, id):
        """Earliest first."""
        return (await schedule_reads.runs(self.database, id, ids.LAST_ID, 1000)).items[::-1]

    async def pass_time(self, **length):
        """Moves every stored time of jobs and schedules back, as if this long had passed with nothing running."""
        await self.sql(_SHIFTED_ID)
        for table in ("jobs", "history", "dead_jobs", "schedules", "schedule_progress", "skips"):
            await self.sql(
                "SELECT duetime.make_partitions((now() - $1::interval)::date - 1, current_date)",
                timedelta(**length),
            )
            columns = await self.sql(_TIME_COLUMNS, table)
            changes = [f"{name} = {name} - $1::interval" for (name,) in columns]
            if table == "schedule_progress":
                changes += ["open_from = shifted(open_from, $1)"]
                changes += ["pauses = (SELECT array_agg(at - $1) FROM unnest(pauses) AS at)"]
            elif table in ("jobs", "history", "dead_jobs"):
                changes += [
                    "id = CASE WHEN schedule_id IS NULL THEN id ELSE shifted(id, $1) END",
                    _SHIFTED_ATTEMPTS,
                ]
            await self.sql(f"UPDATE duetime.{table} SET {', '.join(changes)}", timedelta(**length))


_TIME_COLUMNS = """
    SELECT column_name FROM information_schema.columns
    WHERE table_schema = 'duetime' AND table_name = $1 AND data_type = 'timestamp with time zone'
"""
_SHIFTED_ATTEMPTS = """attempts = (
    SELECT array_agg(each || jsonb_build_object('started_at', (each ->> 'started_at')::timestamptz - $1,
                                                'finished_at', (each ->> 'finished_at')::timestamptz - $1))
    FROM unnest(attempts) AS each
)"""
# The id of a schedule's job holds its slot.
_SHIFTED_ID = """
    CREATE OR REPLACE FUNCTION shifted(id uuid, by interval) RETURNS uuid RETURN (
        lpad(to_hex(('x' || left(replace(id::text, '-', ''), 12))::bit(48)::bigint
                    - (extract(epoch FROM by) * 1000)::bigint), 12, '0')
        || right(replace(id::text, '-', ''), 20)
    )::uuid
"""


@pytest.fixture
async def desk(database_url):
    async with Store([database_url]) as store:
        yield Desk(store)


def _done(row, start):
    return Outcome(row["id"], row["fence"], start.token, "done", plain=starts.extras_of(row).plain)
