"""The routes that create jobs."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, TypeVar

from msgspec import UNSET, Meta
from msgspec.structs import replace

from duetime._wire import fields
from duetime._wire.jobs import NewJob, new_job
from duetime._wire.records import BatchResult, ItemResult, JobRecord, ScheduleRecord
from duetime._wire.requests import JobBatch, JobEdit, JobRequest, KeyedJobRequest, Request
from duetime._wire.schedules import NewSchedule, cron_job_schedule
from duetime._wire.trace_context import TraceContext
from duetime.errors import Conflict, DuetimeError, NotFound, Unavailable
from duetime_api.routing.operations import Answer, Call, Routes
from duetime_core.jobs import auto_keys, edits
from duetime_core.jobs import reads as job_reads
from duetime_core.jobs.submit import Submitted
from duetime_core.schedules import edits as schedule_edits
from duetime_core.schedules import reads as schedule_reads
from duetime_core.telemetry import traces

routes = Routes("Jobs")

Item = TypeVar("Item")
Checked = TypeVar("Checked")

_TRIES = 5
_AUTO_KEY = (
    "A new UUID that begins with the time. For an hour, the same bytes sent with it make no more jobs."
)


class SubmitQuery(Request, kw_only=True):
    auto_key: Annotated[str, Meta(description=_AUTO_KEY)] | None = None


@routes.add("POST /jobs", "write", {201: JobRecord | ScheduleRecord, 200: JobRecord | ScheduleRecord})
async def submit_job(call: Call, body: JobRequest, query: SubmitQuery) -> Answer:
    """Submit a job.

    The answer comes after the job is committed. A known `key`, or `Idempotency-Key` header, gives 200 and that
    job if the request is the same, even if the job was cancelled. Another request gives 409, or a new job in place
    of a cancelled one. With `cron` this makes a schedule, named by the key. With `debounce`, a submit that
    joins a waiting job gives 200 and that job.
    """
    store, owner, key = call.backend.store, call.caller.owner, key_of(call, body.key)
    if body.cron is not None:
        if query.auto_key is not None:
            raise fields.invalid("auto_key", "it does not cover a schedule. Give a `key`, which names it.")
        schedule = cron_job_schedule(body, key, owner, store.now())
        call.caller.require_type(body.type)
        call.caller.require_chain(schedule.definition.work.then)
        return await create_schedule(call, schedule, "key")
    job = _new_job(call, body, body.type, key, store.now(), traceparent_of(call))
    submitted = await _submit(call, job, _request_digest(call, query))
    if submitted.outcome == "created":
        return _created(job, submitted)
    if submitted.outcome == "conflict":
        raise Conflict(
            f"key: {fields.shown(key)} belongs to job {submitted.id}, which another request made. "
            "Use a new key, or PUT /jobs/by-key to change that job.",
            code="key_conflict",
            field="key",
            id=str(submitted.id),
        )
    return Answer(200, await job_reads.get(store, submitted.id, owner))


@routes.add("POST /jobs/batch", "write", {200: BatchResult})
async def submit_jobs(call: Call, body: JobBatch, query: SubmitQuery) -> BatchResult:
    """Submit up to 10,000 jobs.

    The results are in the jobs' order. One invalid item refuses them all.
    """
    now, traceparent = call.backend.store.now(), traceparent_of(call)

    def check(request: JobRequest) -> NewJob:
        if request.cron is not None:
            raise fields.invalid("cron", "a bulk submit makes no schedules. Use POST /schedules/batch.")
        return _new_job(call, request, request.type, request.key, now, traceparent)

    if b"idempotency-key" in call.headers:
        raise fields.invalid("Idempotency-Key", "it does not cover a bulk submit. Give each job a `key`.")
    submitter, digest = call.backend.submitter, _request_digest(call, query)
    if _differ_only_in_payload(body.jobs):
        [job], payloads = check_each("jobs", body.jobs[:1], check), check_each("jobs", body.jobs, _payload_of)
        with traces.sending([job] * len(payloads)) as answers:
            answers += await submitter.alike(job, payloads, digest)
    else:
        checked = check_each("jobs", body.jobs, check)
        with traces.sending(checked) as answers:
            answers += await submitter.many(checked, digest)
    return BatchResult([ItemResult(str(answer.id), answer.outcome) for answer in answers])


@routes.add("PUT /jobs/by-key/{type}/{key:path}", "write", {201: JobRecord, 200: JobRecord})
async def put_job(call: Call, body: KeyedJobRequest) -> Answer:
    """Create the job with this key, or replace it while it waits.

    If that job was cancelled, this makes a new one. If it is running or has finished, the answer is 409.
    """
    store, type, key = call.backend.store, call.path["type"], call.path["key"]
    require_as_in_path(call, type=body.type, key=body.key)
    job = _new_job(call, body, type, key, store.now(), traceparent_of(call))
    job.renews = True
    for _ in range(_TRIES):
        submitted = await _submit(call, job)
        if submitted.outcome == "created":
            return _created(job, submitted)
        try:
            return Answer(200, call.backend.announce(await edits.replace(store, submitted.id, job)))
        except Conflict as conflict:
            if conflict.extra["job"]["status"] != "cancelled":  # Just cancelled, so the next try makes a job.
                raise
    raise Unavailable(f"The key {fields.shown(key)} keeps changing hands. Try again.")


async def create_schedule(call: Call, new: NewSchedule, name_field: str, *, update: bool = False) -> Answer:
    store = call.backend.store
    for _ in range(_TRIES):
        [result] = await schedule_edits.create(store, [new], update=update)
        if result.outcome == "conflict":
            raise Conflict(
                f"{name_field}: {fields.shown(new.name)} belongs to schedule {result.id}, which another request "
                "made. Use a new one, or PUT /schedules/by-name to change that schedule.",
                code="name_conflict",
                field=name_field,
                id=result.id,
            )
        try:
            schedule = await schedule_reads.get(store, fields.uuid("id", result.id), new.owner)
        except NotFound:
            continue  # Deleted this very moment.
        if result.outcome == "created":
            return Answer(201, schedule, {"location": f"/schedules/{result.id}"})
        return Answer(200, schedule)
    raise Unavailable(f"The name {fields.shown(new.name)} keeps changing hands. Try again.")


def check_each(field: str, items: Sequence[Item], check: Callable[[Item], Checked]) -> list[Checked]:
    checked: list[Checked] = []
    try:
        for item in items:
            checked.append(check(item))
    except DuetimeError as error:
        raise fields.within(f"{field}[{len(checked)}]", error, index=len(checked)) from None
    return checked


def require_as_in_path(call: Call, **given: str | None) -> None:
    for field, value in given.items():
        if value not in (None, call.path[field]):
            raise fields.invalid(
                field, f"{fields.shown(value)} differs from the path. Leave it out of the body."
            )


def _new_job(
    call: Call, request: JobEdit, type: str, key: str | None, now: datetime, traceparent: str | None
) -> NewJob:
    job = new_job(request, type, key, call.caller.owner, now, traceparent)
    call.caller.require_type(type)
    if job.work.then:
        call.caller.require_chain(job.work.then)
    return job


def _differ_only_in_payload(requests: list[JobRequest]) -> bool:
    """Most bulk submits do. All else is then checked, and sent to the database, once for all their jobs."""
    if len(requests) < 2:
        return False
    first = requests[0]
    if first.sequence or (first.key, first.debounce, first.jitter) != (None, None, None):
        return False
    return all(replace(request, payload=first.payload) == first for request in requests)


def _payload_of(request: JobRequest) -> str:
    return "null" if request.payload is UNSET else fields.payload("payload", bytes(request.payload))


def _request_digest(call: Call, query: SubmitQuery) -> bytes | None:
    if query.auto_key is None:
        return None
    return auto_keys.digest(fields.uuid("auto_key", query.auto_key), call.caller.owner, call.body)


async def _submit(call: Call, job: NewJob, request: bytes | None = None) -> Submitted:
    with traces.sending([job]) as answers:
        answers.append(await call.backend.submitter.one(job, request))
    return answers[0]


def key_of(call: Call, in_body: str | None) -> str | None:
    if (header := call.headers.get(b"idempotency-key")) is None:
        return in_body
    try:
        key = header.decode().strip()
    except UnicodeDecodeError:
        raise fields.invalid("Idempotency-Key", "it is not UTF-8.") from None
    # The header's standard asks for quotes; most leave them out.
    if len(key) > 2 and key[0] == key[-1] == '"':
        key = key[1:-1]
    if in_body not in (None, key):
        raise fields.invalid(
            "key", f"{fields.shown(in_body)} differs from the Idempotency-Key header. Give one."
        )
    return key


def traceparent_of(call: Call) -> str | None:
    if b"traceparent" in call.headers or b"baggage" in call.headers:
        return TraceContext.of_headers(call.headers).stored()
    return None


def _created(job: NewJob, submitted: Submitted) -> Answer:
    record = job.record(str(submitted.id), job.due.given(submitted.now), submitted.now)
    return Answer(201, record, {"location": f"/jobs/{record.id}"})
