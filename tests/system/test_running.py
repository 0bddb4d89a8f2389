"""A job's way from the API to a handler and back, through real processes."""

import json
from datetime import datetime

from tests.support.waiting import eventually


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


async def test_a_delayed_job_runs_once_on_time_and_keeps_its_result(duetime):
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
    for process in duetime.processes:
        assert (await process.get("/healthz")).status_code == (await process.get("/readyz")).status_code == 200
        assert await process.stop() == 0
        assert {json.loads(line)["level"] for line in process.log.splitlines()} == {"info"}


async def test_a_schedule_runs(duetime):
    await duetime.start()
    schedule = await duetime.schedule("every 1s")

    await eventually(lambda: len(duetime.journal(schedule_id=schedule["id"])) >= 3)

    slots = [start["scheduled_for"] for start in duetime.journal()]
    assert [round(slot - slots[0], 6) for slot in slots[:3]] == [0, 1, 2]
