"""The load of backfills. One follows another, over slots from before its schedule and some that ran live."""

import asyncio
import contextlib
import itertools
import time
from datetime import UTC, datetime
from functools import partial

from tests.drill.records import Backfill
from tests.support.waiting import eventually

_EARLIER, _LIVE, _CONCURRENCY = 20, 3, 3
_JOB = {
    "type": "work",
    "payload": {"seconds": 0.3},
    "max_attempts": 1000,
    "backoff": {"initial": 0.2, "max": 1},
}


async def run(stage, rota):
    call = stage.producer.call

    async def has_ended(path):
        return all(each["finished_at"] for each in (await call("GET", f"{path}/backfills"))["items"])

    for number in itertools.count():
        if not await rota.turn(2):
            return
        now = int(time.time())
        request = {"name": f"backfilled-{number}", "spec": "every 1s", "overlap": "allow", "job": _JOB}
        id = (await call("POST", "/schedules", request | {"start_at": _text(now - 3600)}))["id"]
        await asyncio.sleep(_LIVE)
        asked, path = (
            Backfill(id, now - _EARLIER, int(time.time()) - 1, now, _CONCURRENCY),
            f"/schedules/{id}",
        )
        request = {"start": _text(asked.first), "end": _text(asked.last), "concurrency": asked.concurrency}
        stage.log.write(asked)
        await call(
            "POST", f"{path}/backfill", request, may_conflict=True
        )  # An earlier try may have begun it.
        with contextlib.suppress(AssertionError):  # The checker says what is wrong.
            await eventually(partial(has_ended, path), 120, interval=0.5)
        await call("PATCH", path, {"paused": True})


def _text(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()
