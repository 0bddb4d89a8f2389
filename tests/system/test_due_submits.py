"""A job that is due as it is submitted needs no dispatcher."""

import asyncio

import pytest

from tests.support.waiting import eventually

CLAIMED = "SELECT claimed FROM duetime.jobs WHERE id = $1"


@pytest.mark.long
async def test_the_api_hints_due_jobs_and_leaves_the_others_to_a_dispatcher(with_kafka):
    duetime = with_kafka
    api, executor = await asyncio.gather(duetime.api(), duetime.executor("--urgency", "normal"))
    await duetime.settled()

    async def api_publishes():
        await duetime.reaches(await duetime.submit(), "done")
        return await executor.metric("duetime_jobs_started_total", via="hint")

    await eventually(api_publishes, 60)

    async def published(count):
        return await api.metric("duetime_hints_published_total") == count

    await eventually(lambda: api.metric("duetime_hints_published_total"))
    before = await api.metric("duetime_hints_published_total")
    await duetime.call("PUT", "/limits/few", {"types": ["limited"], "concurrency": 1})
    due = [{"type": "note"}, {"type": "note", "run_at": "2020-01-01T00:00:00Z"}, {"type": "note", "key": "k"}]
    others = [{"type": "note", "delay": "1h"}, {"type": "limited"}, {"type": "note", "expires_after": 2}]
    ids = await duetime.submit_many([*due, due[-1], *others])

    for id in ids[:3]:
        await duetime.reaches({"id": id}, "done")
    assert [await duetime.sql(CLAIMED, id) for id in ids[4:6]] == [[(False,)]] * 2
    await eventually(lambda: published(before + 3))


@pytest.mark.long
async def test_an_api_without_kafka_leaves_due_jobs_to_dispatchers_that_have_it(with_kafka):
    await with_kafka.dispatcher()
    await eventually(lambda: with_kafka.sql("SELECT FROM duetime.processes"))
    await with_kafka.api(kafka_bootstrap_servers="")
    [dispatcher] = with_kafka.alive("dispatcher")
    await eventually(lambda: dispatcher.metric("duetime_kafka_up"), 60)

    await with_kafka.submit()

    await eventually(lambda: dispatcher.metric("duetime_jobs_claimed_total"))


async def test_without_kafka_only_jobs_that_are_due_later_can_be_claimed(alone):
    await alone.api()

    async def stored_as_claimed():
        return await alone.sql(CLAIMED, (await alone.submit())["id"]) == [(True,)]

    await eventually(stored_as_claimed)
    assert await alone.sql(CLAIMED, (await alone.submit(delay=1.5))["id"]) == [(False,)]
