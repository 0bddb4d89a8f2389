"""A job's way from the API to a handler and back, through real processes, with Kafka and without."""

import asyncio
import json
import time
from collections import Counter
from datetime import datetime

import pytest

from tests.support.waiting import eventually


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


async def test_a_delayed_job_runs_once_on_time_and_the_services_stop_cleanly(duetime):
    await duetime.start()
    payload = {"order": 42, "text": "nul \0 and grüße", "big": 10**30}

    noted = await duetime.submit("note", payload, delay="1s")
    echoed = await duetime.reaches(await duetime.submit("duetime.echo", payload), "done")

    assert echoed["result"] == payload
    assert [attempt["outcome"] for attempt in echoed["attempts"]] == ["done"]
    await duetime.reaches(noted, "done")
    [start] = duetime.journal(id=noted["id"])
    assert start["payload"] == payload
    assert start["at"] >= seconds(noted["run_at"]) == seconds(noted["created_at"]) + 1
    [executor] = duetime.alive("executor")
    assert await executor.metric("duetime_start_lateness_seconds_count") == 2
    assert (await duetime.get("/status"))["broker"]["mode"] == ("kafka" if duetime.kafka else "postgres")
    for process in duetime.processes:
        assert (
            (await process.get("/healthz")).status_code == (await process.get("/readyz")).status_code == 200
        )
        assert await process.stop() == 0
        assert {json.loads(line)["level"] for line in process.log.splitlines()} == {"info"}


async def test_four_dispatchers_and_four_executors_run_ten_thousand_jobs_once_each_and_none_early(duetime):
    await duetime.start(dispatchers=4, executors=4)

    ids = await duetime.submit_many([{"type": "note", "delay": 3 + n / 1500} for n in range(10_000)])
    await duetime.drained()

    starts = duetime.journal()
    assert Counter(start["id"] for start in starts) == Counter(ids)
    assert [start for start in starts if start["at"] < start["run_at"]] == []
    assert len({start["pid"] for start in starts}) == 4
    executors = duetime.alive("executor")
    by_hint = sum([await executor.metric("duetime_jobs_started_total", via="hint") for executor in executors])
    assert by_hint >= 9900 if duetime.kafka else by_hint == 0


async def test_a_job_that_lasts_three_leases_runs_once_and_holds_up_no_other(duetime):
    duetime.settings["kafka_partitions"] = 1
    await duetime.start()
    long = await duetime.submit("gate", "open")
    [start] = await duetime.starts(long)

    while time.time() < start["at"] + 3 * duetime.settings["lease"]:
        await duetime.reaches(await duetime.submit(delay=0.5), "done")
    duetime.open_gate("open")

    assert (await duetime.reaches(long, "done"))["attempt"] == 1
    assert duetime.journal(id=long["id"]) == [start]


async def test_a_job_that_is_cancelled_or_moved_in_the_wheel_or_in_kafka_does_not_start_at_the_old_time(
    duetime,
):
    await duetime.start("--concurrency", 1)
    [api], [dispatcher] = duetime.alive("api"), duetime.alive("dispatcher")
    await duetime.starts(await duetime.submit("gate", "open"))
    due = [await duetime.submit() for _ in range(2)]
    soon = [await duetime.submit(delay=4) for _ in range(2)]

    async def hints_are_out():
        published = sum([await each.metric("duetime_hints_published_total") for each in (api, dispatcher)])
        return not duetime.kafka or (published, await dispatcher.metric("duetime_wheel_hints")) == (3, 2)

    await eventually(hints_are_out)
    for cancelled, moved in (due, soon):
        await duetime.call("DELETE", f"/jobs/{cancelled['id']}")
        moved |= await duetime.call("PATCH", f"/jobs/{moved['id']}", {"delay": 5})
    duetime.open_gate("open")
    await duetime.drained()

    _, *starts = duetime.journal()
    assert sorted(start["id"] for start in starts) == [due[1]["id"], soon[1]["id"]]
    assert min(start["at"] for start in starts) >= seconds(due[1]["run_at"])


@pytest.mark.long
async def test_a_high_job_overtakes_a_hundred_thousand_low_ones_and_a_high_executor_takes_nothing_else(
    duetime,
):
    await duetime.start("--concurrency", 5)
    [general] = duetime.alive("executor")
    await duetime.submit_many([{"type": "sleep", "payload": 0.1, "urgency": "low"}] * 100_000)

    await duetime.reaches(await duetime.submit(urgency="high"), "done")
    assert len(duetime.journal()) < 5000

    general.kill()
    urgent = await duetime.executor("--urgency", "high")
    await duetime.submit(urgency="normal")
    high = [
        await duetime.reaches(await duetime.submit(urgency="high", delay=delay), "done") for delay in (0, 2)
    ]
    assert [start["id"] for start in duetime.journal(pid=urgent.worker_pid)] == [job["id"] for job in high]


async def test_a_low_job_gets_its_turn_among_slow_urgent_ones(duetime):
    await duetime.start("--concurrency", 1)
    await duetime.submit_many([{"type": "sleep", "payload": 0.05, "urgency": "high"}] * 1000)
    await eventually(duetime.journal)

    await duetime.reaches(await duetime.submit(urgency="low"), "done", 15)

    assert len(duetime.journal()) < 150


async def test_failures_retry_back_off_die_and_can_be_replayed(duetime):
    await duetime.start()
    backoff = {"initial": 0.2}
    recovers, dies, rejected, snoozed, told = await asyncio.gather(
        duetime.submit("fail", 3, backoff=backoff),
        duetime.submit("fail", None, backoff=backoff, max_attempts=2),
        duetime.submit("reject"),
        duetime.submit("snooze", "300ms", max_attempts=1),
        duetime.submit("retry", "1h"),
    )

    job = await duetime.reaches(recovers, "done")
    assert (job["result"], job["error"], job["scheduled_for"]) == ("at last", None, recovers["run_at"])
    first, second, third = job["attempts"]
    assert first["error"].startswith("RuntimeError: attempt 1 went wrong\n\nTraceback")
    assert seconds(third["started_at"]) - seconds(second["finished_at"]) >= 0.3
    assert (await duetime.reaches(dies, "dead"))["attempt"] == 2
    assert (await duetime.reaches(rejected, "dead"))["error"].startswith("PermanentError: no such order")
    assert [a["outcome"] for a in (await duetime.reaches(snoozed, "done"))["attempts"]] == ["snoozed", "done"]
    told = await duetime.get(f"/jobs/{told['id']}")
    assert seconds(told["run_at"]) - seconds(told["attempts"][0]["finished_at"]) == 3600

    await duetime.call("POST", f"/jobs/{dies['id']}/replay")
    again = await duetime.starts(dies, 4)
    assert [(start["attempt"], start["fence"]) for start in again] == [(1, 1), (2, 2), (1, 3), (2, 4)]


async def test_a_paused_queue_holds_its_jobs_and_an_unknown_type_waits_for_an_executor_that_knows_it(duetime):
    await asyncio.gather(duetime.api(), duetime.dispatcher(), duetime.spawn("executor"))
    await duetime.call("PATCH", "/queues/default", {"paused": True})
    echo, unknown = await duetime.submit("duetime.echo"), await duetime.submit("note", max_attempts=1)
    await duetime.reaches(await duetime.submit(delay=1.5, expires_after=0.1), "skipped")

    async def counts_are(due, held):
        queue = await duetime.get("/queues/default")
        return (queue["due"], queue["held"]) == (due, held)

    await eventually(lambda: counts_are(1, 1))

    await duetime.call("PATCH", "/queues/default", {"paused": False})

    await duetime.reaches(echo, "done")
    await eventually(lambda: counts_are(0, 1))
    await duetime.executor()
    done = await duetime.reaches(unknown, "done", 60)
    assert (done["attempt"], done["error"]) == (1, None)
