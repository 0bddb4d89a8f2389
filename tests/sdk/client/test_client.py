"""Both clients against a real API."""

import dataclasses
import enum
import re
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import httpx
import msgspec
import pydantic
import pytest
from opentelemetry import trace

import duetime
from duetime import Client, Conflict, DuetimeError, Invalid, NotFound, SetupError, TooLarge
from duetime._wire import fields

LATER = datetime(2090, 6, 1, 9, tzinfo=ZoneInfo("Europe/Berlin"))


def test_a_job_is_submitted_read_moved_and_cancelled(client, name):
    job = client.submit(name, {"order": 42}, delay=timedelta(days=1, seconds=1.5), key="k", urgency="HIGH")

    assert (job.payload, job.urgency, job.status) == ({"order": 42}, "high", "waiting")
    assert job.run_at - job.created_at == timedelta(days=1, seconds=1.5)
    assert client.get(UUID(job.id)) == client.get_by_key(name, "k") == job
    moved = client.edit(job.id, run_at=LATER, timeout=None)
    assert (moved.run_at, moved.timeout, moved.payload) == (LATER, None, {"order": 42})
    assert client.put(name, "other", key="k", delay="1h").id == job.id
    assert client.cancel_by_key(name, "k").status == client.cancel(job.id).status == "cancelled"
    assert client.get_by_key(name, "k").status == "cancelled"
    with pytest.raises(NotFound):
        client.get_by_key(name, "unused")


def test_a_schedule_is_made_edited_triggered_and_deleted(client, name):
    made = client.create_schedule("0 9 1 1 *", {"type": name}, name=name, overlap="wait", spread=timedelta(0))

    assert client.get_schedule_by_name(name) == client.get_schedule(made.id) == made
    assert client.edit_schedule(made.id, job={"payload": [1]}, end_at=LATER).job.payload == [1]
    assert client.pause_schedule(made.id).paused
    assert not client.resume_schedule(made.id).paused
    run = client.trigger(made.id)
    assert client.trigger(made.id) is None  # It waits for the first.
    assert [found.id for found in client.runs(made.id)] == [run.id]
    assert client.pause_schedules(name_prefix=name).changed == 1
    assert [found.id for found in client.schedules(name_prefix=name, paused=True)] == [made.id]
    with pytest.raises(NotFound, match="a schedule's"):
        client.get(made.id)
    assert client.delete_schedule(made.id).id == made.id
    assert list(client.schedules(name_prefix=name)) == []


class Colour(enum.Enum):
    RED = "red"


class Model(pydantic.BaseModel):
    order_id: int = pydantic.Field(alias="orderId")


@dataclasses.dataclass
class Data:
    model: Model
    day: date


class Structure(msgspec.Struct):
    price: Decimal


def test_payloads_may_be_models_and_plain_values_come_back_unchanged(served, name):
    plain = {"text": "nul \0 grüße 😀", "big": 10**30, "none": None, "float": 0.1}
    rich = [Data(Model(orderId=1), date(2030, 1, 2)), Structure(Decimal("1.10")), Colour.RED, (1, None)]

    assert served.client.get(served.client.submit(name, plain).id).payload == plain
    assert served.client.submit(name, rich).payload == [
        {"model": {"orderId": 1}, "day": "2030-01-02"},
        {"price": "1.10"},
        "red",
        [1, None],
    ]


def test_numbers_beyond_python_do_not_break_a_list(served, name):
    for number in ("1e999", "9" * 5000):
        body = f'{{"type": "{name}", "payload": {number}}}'
        httpx.post(f"{served.url}/jobs", content=body, verify=False).raise_for_status()

    assert [job.payload for job in served.client.jobs(type=name)] == [Decimal("9" * 5000), float("inf")]


def looped():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    "payload",
    [{"x": float("nan")}, [float("inf")], object(), "\ud800", looped()],
    ids=lambda value: type(value).__name__,
)
def test_a_payload_that_json_would_change_is_refused(served, name, payload):
    with pytest.raises(Invalid, match=r"^payload: "):
        served.client.submit(name, payload)
    assert list(served.client.jobs(type=name)) == []


@pytest.mark.parametrize(
    "key", ["a/b", "/", "a//b/", ".", "..", "a/../b", "?x=1#y", "100%2F", "a b+c", "ü😀"]
)
def test_any_key_or_name_stays_text_in_a_path(served, name, key):
    client = served.client
    job = client.put(name, key=key)
    schedule = client.put_schedule(key, "@yearly", {"type": name})

    assert (job.key, client.get_by_key(name, key).id) == (key, job.id)
    assert (schedule.name, client.delete_schedule_by_name(key).id) == (key, schedule.id)


def test_a_path_cannot_be_bent_to_another_job(served, name):
    job = served.client.submit(name, key="a/b")

    with pytest.raises(Invalid, match="type"):
        served.client.cancel_by_key(f"{name}/a", "b")
    with pytest.raises(NotFound, match="not an id"):
        served.client.cancel(f"by-key/{name}/a/b")
    assert served.client.get(job.id).status == "waiting"


def test_errors_have_names_and_the_problems_members(client, name):
    job = client.submit(name, 1, key="k")

    with pytest.raises(Conflict) as conflict:
        client.submit(name, 2, key="k")
    assert (conflict.value.code, conflict.value.extra) == ("key_conflict", {"field": "key", "id": job.id})
    with pytest.raises(Invalid, match="Did you mean 'delay'"):
        client.submit(name, dealy="1m")
    with pytest.raises(Invalid, match=r"run_at: .* no UTC offset"):
        client.submit(name, run_at=LATER.replace(tzinfo=None))
    with pytest.raises(Invalid, match=r"delay: .* negative"):
        client.submit(name, delay=timedelta(seconds=-1))
    with pytest.raises(TooLarge, match="256 KiB"):
        client.submit(name, "x" * fields.MAX_PAYLOAD)
    with pytest.raises(NotFound):
        client.get(uuid4())
    with pytest.raises(Invalid, match="filter"):
        client.cancel_many(queue=None)


def test_lists_are_paged_filtered_and_limited(client, name):
    ids = [result.id for result in client.submit_many({"type": name, "payload": n} for n in range(230))]
    client.cancel(ids[0])

    listing = client.jobs(type=name, status=["waiting", "cancelled"], run_before=LATER, queue=None)
    assert [job.id for job in listing] == ids[::-1]
    assert not listing.partial
    assert [job.payload for job in client.jobs(type=name, limit=2)] == [229, 228]
    assert list(client.jobs(type=name, limit=0)) == []
    assert client.cancel_many(type=name, dry_run=True).matched == 229
    assert msgspec.structs.astuple(client.cancel_many(type=name, limit=200))[1:] == (200, True)


def test_a_batch_is_split_by_count_and_an_error_keeps_the_callers_index(served, name):
    jobs = [{"type": name, "delay": "1d"} for _ in range(fields.MAX_BATCH + 3)]
    jobs[-2] = {"type": name, "queue": "Not A Queue"}

    with Client(served.url, "", auto_keys=False) as client, pytest.raises(Invalid) as refused:
        client.submit_many(jobs)

    assert re.match(r"jobs\[10001\]\.queue: .* The first 10,000 jobs", str(refused.value))
    assert str(refused.value).endswith("are stored. Do not send those again.")
    assert (refused.value.extra["index"], refused.value.extra["field"]) == (10_001, "jobs[10001].queue")
    stored = served.query("DELETE FROM duetime.jobs WHERE type = %s RETURNING id::text", name)
    assert sorted(id for (id,) in stored) == sorted(result.id for result in refused.value.extra["results"])
    assert len(stored) == 10_000


def test_a_batch_is_split_by_bytes_and_answers_in_order(served, name):
    jobs = [{"type": name, "key": str(n % 69), "payload": "x" * 250_000} for n in range(70)]

    results = served.client.submit_many(jobs)

    assert [result.outcome for result in results] == ["created"] * 69 + ["existing"]
    stored = served.query("DELETE FROM duetime.jobs WHERE type = %s RETURNING key, id::text", name)
    assert [dict(stored)[job["key"]] for job in jobs] == [result.id for result in results]


@pytest.mark.parametrize(
    "bad", ["a string", {"type": "x", "payload": object()}, {"payload": "x" * 2**24}], ids=type
)
def test_an_item_that_cannot_be_sent_stops_the_batch_before_it_begins(served, name, bad):
    with pytest.raises((Invalid, TooLarge), match=r"^jobs\[1\]") as refused:
        served.client.submit_many([{"type": name}, bad])

    assert (refused.value.extra["index"], refused.value.extra["results"]) == (1, [])
    assert list(served.client.jobs(type=name)) == []


def test_a_job_keeps_its_submitters_trace(served, name):
    span = trace.NonRecordingSpan(trace.SpanContext(0xAB, 0xCD, False, trace.TraceFlags(1)))
    with trace.use_span(span):
        job = served.client.submit(name)

    [(stored,)] = served.query("SELECT traceparent FROM duetime.jobs WHERE id = %s", job.id)
    assert stored.startswith(f"00-{0xAB:032x}-")


def test_every_route_has_a_method_and_every_method_a_route(served, name):
    job, schedule, template = str(uuid4()), str(uuid4()), {"type": name}
    calls = {
        "submit": [name],
        "submit_many": [[template]],
        "create_schedule": ["@yearly", template],
        "create_schedules": [[{"spec": "@yearly", "job": template}]],
        "put_schedule": [name, "@yearly", template],
        "put": [name],
        "backfill": [schedule, "2020-03-01", "2020-03-02"],
        **dict.fromkeys(["backfills", "get_backfill", "cancel_backfill"], (schedule,)),
        **dict.fromkeys(["get_batch", "close_batch", "cancel_batch"], (job,)),
        "preview": ["@daily"],
        "recent_runs": [[schedule]],
        **dict.fromkeys(["get", "edit", "cancel", "replay", "why", "wait"], (job,)),
        **dict.fromkeys(["limit", "delete_limit", "pause_group", "resume_group"], (name,)),
        "put_limit": [name, name],
        "hold_limit": [name, "1s"],
        **dict.fromkeys(["get_by_key", "cancel_by_key"], (name, "k")),
        **dict.fromkeys(["get_schedule", "edit_schedule", "delete_schedule", "runs", "trigger"], (schedule,)),
        **dict.fromkeys(["pause_schedule", "resume_schedule"], (schedule,)),
        **dict.fromkeys(["get_schedule_by_name", "delete_schedule_by_name"], (name,)),
        **dict.fromkeys(["queue", "pause_queue", "resume_queue"], (name,)),
    }
    options = {"put": {"key": "k"}, "put_limit": {"concurrency": 1}}
    options |= dict.fromkeys(["jobs", "cancel_many", "replay_many"], template)
    options |= {method: {"name_prefix": name} for method in ("pause_schedules", "resume_schedules")}
    paths = httpx.get(f"{served.url}/openapi.json", verify=False).json()["paths"]
    routes = {f"{verb.upper()} {path}" for path in paths for verb in paths[path]}
    called = set()

    class Recording(httpx.HTTPTransport):
        def handle_request(self, request):
            asked = f"{request.method} {request.url.path}"
            fitting = [route for route in routes if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", route), asked)]
            called.add(min(fitting, key=lambda route: route.count("{")))
            return super().handle_request(request)

    with Client(served.url, "", transport=Recording()) as client:
        methods = {method for method in dir(Client) if not method.startswith("_")} - {"close"}
        for method in sorted(methods):
            try:
                answer = getattr(client, method)(*calls.get(method, ()), **options.get(method, {}))
                if isinstance(answer, duetime.Listing):
                    next(answer, None)
            except NotFound as error:
                assert "no such route" not in str(error)  # noqa: PT017

    assert called == routes


def test_the_environment_gives_the_url_and_the_key(monkeypatch):
    seen = []
    transport = httpx.MockTransport(
        lambda request: seen.append(request) or httpx.Response(404, text="<html>")
    )
    monkeypatch.setenv("DUETIME_URL", "https://jobs.invalid/duetime/")
    monkeypatch.setenv("DUETIME_API_KEY", "secret\r\n")

    with pytest.raises(DuetimeError, match="Check DUETIME_URL") as error:
        Client(transport=transport).status()

    assert not isinstance(error.value, NotFound)
    assert str(seen[0].url) == "https://jobs.invalid/duetime/status"
    assert seen[0].headers["authorization"] == "Bearer secret"


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("jobs.invalid:8700", ""),
        ("postgres://u:secret@jobs.invalid", ""),
        ("http://jobs.invalid", "secret\nx"),
    ],
)
def test_a_wrong_setting_is_named_and_not_repeated(url, key):
    with pytest.raises(SetupError, match="DUETIME_") as error:
        Client(url, key)
    assert "secret" not in str(error.value)


def test_importing_the_clients_loads_no_server_library():
    script = (
        "import sys; from duetime import AsyncClient, Client; import duetime.testing; print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())

    assert "httpx" in loaded
    assert not loaded & {"aiokafka", "asyncpg", "starlette", "uvicorn", "pydantic", "opentelemetry"}


def test_times_come_back_aware(served):
    assert served.client.preview("0 9 * * *", time_zone="asia/tokyo", after=LATER, count=1).next == [
        datetime(2090, 6, 2, tzinfo=UTC)
    ]
