"""The counts behind the live charts."""

from datetime import timedelta

import pytest

from duetime.store import activity
from duetime.telemetry.activity import percentile, recent
from duetime.telemetry.metrics import SECONDS, Series


async def test_processes_add_up_and_old_buckets_go(desk):
    at = activity.bucket_of(desk.store.now().timestamp() - 60)
    await activity.add(desk.database, at - timedelta(hours=1), {"finished done": 9})
    await activity.add(desk.database, at, {"started 0.01": 90, "finished done": 80})
    await activity.add(desk.database, at, {"started 2": 10, "finished done": 15, "finished dead": 1})

    buckets = (await recent(desk.store)).buckets

    [busy] = [bucket for bucket in buckets if bucket.started or bucket.finished]
    assert (len(buckets), busy.at, busy.started, busy.finished) == (120, at, 100, {"done": 95, "dead": 1})
    assert 0.005 < busy.lateness_p50 < 0.01
    assert busy.lateness_p99 == pytest.approx(1.9)
    assert buckets[0].lateness_p50 is None
    assert len(await desk.sql("SELECT DISTINCT at FROM duetime.activity")) == 1


def test_what_is_past_the_last_bound_reads_as_that_bound():
    series = Series()
    series.observe(1e6)
    assert percentile(series.counts, 0.5) == SECONDS[-1]
