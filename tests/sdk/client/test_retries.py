"""What the clients do when something between them and a real API goes wrong."""

import contextlib
import json
import socket
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import httpx
import pytest

from duetime import Invalid, Overloaded, Unavailable
from duetime.client import clients, plans
from tests.support.served import web_server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The clients note how long they would sleep, and go on."""
    noted = []

    async def sleep(seconds):
        noted.append(seconds)

    monkeypatch.setattr(clients, "time", SimpleNamespace(sleep=noted.append))
    monkeypatch.setattr(clients, "asyncio", SimpleNamespace(sleep=sleep))
    return noted


def lose(forward):
    forward()


def bad_gateway(forward):
    forward()
    return 502, {}, b"<h1>Bad Gateway</h1>"


def shed(retry_after):
    return lambda _: (429, {"retry-after": retry_after}, b'{"code": "overloaded", "detail": "Too much."}')


@pytest.fixture
def proxy(served):
    """Passes requests on, except that each of `faults` in turn gets to handle one."""
    state = SimpleNamespace(faults=[], requests=0)

    def answer(request, body):
        def forward():
            answered = upstream.request(request.command, served.url + request.path, content=body)
            return answered.status_code, {}, answered.content

        state.requests += 1
        return state.faults.pop(0)(forward) if state.faults else forward()

    with httpx.Client(verify=False, trust_env=False) as upstream, web_server(answer) as state.url:
        yield state


def test_a_submit_whose_answers_are_lost_makes_one_job(connect, proxy, served, name):
    proxy.faults = [lose, bad_gateway]

    job = connect(proxy.url).submit(name, delay="1h", jitter="1h")

    assert proxy.requests == 3
    assert [found.id for found in served.client.jobs(type=name)] == [job.id]


def test_a_batch_whose_answer_is_lost_makes_each_job_once(connect, proxy, served, name):
    proxy.faults = [lose]

    results = connect(proxy.url).submit_many([{"type": name}, {"type": name}, {"type": name, "key": "k"}])

    assert [result.outcome for result in results] == ["created", "created", "existing"]
    assert sorted(job.id for job in served.client.jobs(type=name)) == sorted(result.id for result in results)


@pytest.mark.parametrize("alike", [True, False])
def test_a_large_batch_is_made_once_and_answered_in_order(connect, proxy, served, name, alike):
    proxy.faults = [lose, bad_gateway]
    kinds = [{}] * 4 if alike else [{}, {}, {"sequence": name}, {"delay": "1h", "jitter": "1h"}]

    results = connect(proxy.url).submit_many({"type": name, "payload": n, **kinds[n % 4]} for n in range(600))

    stored = served.query(
        "SELECT id::text, key FROM duetime.jobs WHERE type = %s ORDER BY payload::int", name
    )
    assert stored == [(result.id, None) for result in results]
    assert {result.outcome for result in results} == {"created"}


@pytest.mark.parametrize(
    ("monotonic", "wall", "again"), [(1700, -(10**10), True), (1900, 0, False), (0, 1900, False)]
)
def test_a_submit_is_sent_again_only_while_its_automatic_key_surely_lasts(
    connect, proxy, served, name, waits, monkeypatch, monotonic, wall, again
):
    """The time passes while the client waits to try again, as when its machine goes to sleep."""
    clocks = SimpleNamespace(
        monotonic=lambda: time.monotonic() + monotonic * len(waits),
        time=lambda: time.time() + wall * len(waits),
    )
    monkeypatch.setattr(plans, "time", clocks)
    proxy.faults = [lose]

    with contextlib.nullcontext() if again else pytest.raises(Unavailable, match="may have been carried out"):
        connect(proxy.url).submit(name)

    assert (proxy.requests, len(list(served.client.jobs(type=name)))) == (1 + again, 1)


def test_a_named_schedule_whose_answer_is_lost_is_made_once(connect, proxy, served, name):
    proxy.faults = [lose]

    schedule = connect(proxy.url).create_schedule("@yearly", {"type": name}, name=name)

    assert served.query("SELECT id::text FROM duetime.schedules WHERE type = %s", name) == [(schedule.id,)]


@pytest.mark.parametrize("fault", [lose, bad_gateway])
def test_what_could_happen_twice_is_never_sent_again(connect, proxy, served, name, fault):
    client, job = connect(proxy.url, auto_keys=False), {"type": name}
    schedule = served.client.create_schedule("@yearly", job, overlap="allow")
    served.client.submit(name, key="k")
    risky = [
        lambda: client.submit(name),
        lambda: client.submit_many([job, job | {"key": "other"}]),
        lambda: client.trigger(schedule.id),
        lambda: client.create_schedule("@yearly", job),
        lambda: client.create_schedules([{"spec": "@yearly", "job": job}]),
        lambda: client.cancel_by_key(name, "k"),
        lambda: client.cancel_many(type=name, limit=1),
        lambda: client.replay_many(type=name, limit=1),
    ]

    for count, call in enumerate(risky, 1):
        proxy.faults = [fault]
        with pytest.raises(Unavailable, match="may have been carried out") as error:
            call()
        assert (proxy.requests, error.value.code) == (count, "outcome_unknown")

    assert sorted(job.status for job in served.client.jobs(type=name)) == ["cancelled"] * 2 + ["waiting"] * 3
    assert served.query("SELECT count(*) FROM duetime.schedules WHERE type = %s", name) == [(3,)]


def test_anything_that_was_shed_is_sent_again_when_the_server_says(connect, proxy, served, name, waits):
    schedule = served.client.create_schedule("@yearly", {"type": name}, overlap="allow")
    in_a_while = format_datetime(datetime.now(UTC) + timedelta(seconds=55), usegmt=True)
    proxy.faults = [shed("7"), shed(in_a_while), shed("soon")]

    job = connect(proxy.url).trigger(schedule.id)

    assert [found.id for found in served.client.jobs(type=name)] == [job.id]
    assert 7 <= waits[0] <= 8 < waits[1] <= 56
    assert 0 < waits[2] <= 1


def test_retries_end(connect, proxy, name, waits):
    client = connect(proxy.url, retries=2)
    proxy.faults = [shed("0")] * 3 + [shed("3600")]

    with pytest.raises(Overloaded, match="Too much"):
        client.status()
    assert (proxy.requests, len(waits)) == (3, 2)
    with pytest.raises(Overloaded):
        client.status()  # An hour is longer than a caller expects to be kept.
    with pytest.raises(Invalid):
        client.submit(name, delay="soon")
    assert (proxy.requests, len(waits)) == (5, 2)


def test_a_lost_answer_is_not_forgotten_when_the_last_try_is_shed(connect, proxy, served, name):
    proxy.faults = [lose, shed("0")]

    with pytest.raises(Unavailable, match="may have been carried out"):  # Overloaded would say it was not.
        connect(proxy.url, retries=1).submit(name)

    assert len(list(served.client.jobs(type=name))) == 1


def test_a_refused_connection_is_tried_again_even_without_a_key(connect, waits):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(Unavailable, match=f"Cannot reach Duetime at http://{place}"):
            connect(f"http://user:secret@{place}", auto_keys=False).submit("note")

    assert len(waits) == 4


def test_a_list_goes_on_past_empty_pages_and_errors_and_says_if_it_is_partial(connect, proxy, served, name):
    ids = [result.id for result in served.client.submit_many([{"type": name}] * 101)]

    def nothing_yet(_):
        page = {"items": [], "next": "ffffffff-ffff-7fff-bfff-ffffffffffff", "partial": True}
        return 200, {}, json.dumps(page).encode()

    proxy.faults = [nothing_yet, lose]
    listing = connect(proxy.url, retries=0).jobs(type=name, allow_partial=True)

    with pytest.raises(Unavailable):
        next(listing)
    assert sorted(job.id for job in listing) == sorted(ids)
    assert listing.partial
