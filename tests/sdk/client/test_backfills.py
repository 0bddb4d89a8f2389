"""Backfills and schedules' names, in both clients, against the API and against the fake."""

from datetime import UTC, date, datetime

import pytest

from duetime import App, Client, Conflict, Invalid, NotFound, testing

WEEK = date(2020, 3, 1), date(2020, 3, 7)


@pytest.fixture(params=["real", "fake"])
def either(request, client):
    return client if request.param == "real" else testing.FakeDuetime().client


def test_a_backfill_is_planned_begun_listed_and_cancelled(either, name):
    either.put_schedule(name, "0 2 * * *", {"type": name}, time_zone="Asia/Tokyo")

    planned = either.backfill(name, *WEEK, dry_run=True)
    begun = either.backfill(name, *WEEK, rerun="all", concurrency=2)

    assert (planned.id, planned.status, planned.pending) == (None, "planned", 7)
    assert (begun.start, begun.end) == (
        datetime(2020, 2, 29, 17, tzinfo=UTC),
        datetime(2020, 3, 6, 17, tzinfo=UTC),
    )
    with pytest.raises(Conflict, match="still running"):
        either.backfill(name, *WEEK)
    assert [each.id for each in either.backfills(name)] == [begun.id]
    assert either.cancel_backfill(begun.id).status == either.cancel_backfill(begun.id).status == "cancelled"
    assert either.get_backfill(begun.id).finished_at


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"start": "last week"}, "start: .*not an RFC 3339 time"),
        ({"end": "2020-02-30"}, "end: .*not a real time"),
        ({"end": "2020-02-01"}, "end: .*before `start`"),
        ({"start": "2020-03-07 03:00"}, "start: the schedule has no slot"),
        ({"start": "2099-01-01", "end": "2099-02-01"}, "start: .*due by now"),
        ({"rerun": "faild"}, "rerun: .*failed"),
        ({"concurrency": 0}, "concurrency: .*between 1 and 1,000"),
    ],
)
def test_a_bad_request_names_its_cause(served, name, changes, said):
    with Client(served.url, "") as client:
        client.put_schedule(name, "0 2 * * *", {"type": name})
        with pytest.raises(Invalid, match=said):
            client.backfill(name, **dict(zip(("start", "end"), WEEK, strict=True)) | changes)


def test_a_name_stands_wherever_a_schedules_id_does(client, name):
    named = f"{name}/nightly runs?"
    id = client.put_schedule(named, "@yearly", {"type": name}).id

    job = client.trigger(named)

    for method in (client.get_schedule, client.pause_schedule, client.resume_schedule):
        assert method(named).id == id
    assert client.edit_schedule(named, overlap="wait").overlap == "wait"
    assert (
        [run.id for run in client.runs(named)]
        == [each.id for each in client.jobs(schedule_id=named)]
        == [job.id]
    )
    assert client.recent_runs([named]) == client.recent_runs([id])
    assert client.replay_many(schedule_id=named).matched == 0
    assert client.cancel_many(schedule_id=named).changed == 1
    assert client.delete_schedule(named).id == id
    with pytest.raises(NotFound, match="no schedule named"):
        client.cancel_many(schedule_id=named)
    with pytest.raises(Invalid, match="is not text"):
        client.backfill(App().task(name=name)(lambda: None), "2026-01-01", "2026-01-02")


def test_drain_runs_a_backfills_slots_in_order():
    app, seen = App(), []

    @app.handler("report")
    def report(job):
        seen.append((job.scheduled_for.day, job.schedule_id))
        assert job.scheduled_for.day != 2 or len(seen) > 2

    with testing.capture(app) as jobs:
        id = jobs.client.put_schedule("report", "@daily", {"type": "report", "max_attempts": 1}).id
        for rerun, done in (("missing", 2), ("missing", 0), ("failed", 1)):
            backfill = jobs.client.backfill("report", "2020-03-01", "2020-03-03", rerun=rerun)
            jobs.drain(raises=False)
            ended = jobs.client.get_backfill(backfill.id)
            assert (ended.status, ended.done) == ("finished", done)

    assert seen == [(1, id), (2, id), (3, id), (2, id)]
