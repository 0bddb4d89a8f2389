"""The jobs that a dispatcher makes from schedules are claimed as they are made, and still get their hints."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.waiting import eventually


@pytest.mark.long
async def test_a_scheduled_job_starts_by_a_hint_without_being_rewritten(with_kafka):
    await with_kafka.start()
    [executor] = with_kafka.alive("executor")
    await with_kafka.sql("""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    """)
    await with_kafka.sql("""
        CREATE TRIGGER no_claims BEFORE UPDATE ON duetime.jobs
        FOR EACH ROW WHEN (new.claimed AND NOT old.claimed) EXECUTE FUNCTION refuse()
    """)

    await with_kafka.call("POST", "/schedules", {"spec": "every 1s", "job": {"type": "note"}})

    await eventually(lambda: executor.metric("duetime_jobs_started_total", via="hint"), 60)


@pytest.mark.long
async def test_a_job_that_was_claimed_minutes_ahead_is_taken_over_by_the_next_dispatcher(with_kafka):
    await with_kafka.api()
    await with_kafka.executor()
    first = await with_kafka.dispatcher(kafka_bootstrap_servers="")
    start_at = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    await with_kafka.call(
        "POST", "/schedules", {"spec": "every 1h", "start_at": start_at, "job": {"type": "note"}}
    )
    await eventually(
        lambda: with_kafka.sql("SELECT FROM duetime.shards HAVING bool_and(dispatcher IS NOT NULL)")
    )
    await with_kafka.sql("UPDATE duetime.schedule_progress SET next_slot = now() + '1m', wake_at = now()")
    assert await eventually(lambda: with_kafka.sql("SELECT claimed FROM duetime.jobs")) == [(True,)]
    first.kill()
    await with_kafka.sql("UPDATE duetime.jobs SET run_at = now() + '5m'")

    heir = await with_kafka.dispatcher()

    await eventually(lambda: heir.metric("duetime_wheel_hints"), 60)
