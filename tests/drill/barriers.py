"""The load that must wait to be let go: behind a dead head, in a paused group, or under a hold."""

import asyncio
import contextlib
import itertools
import time
from functools import partial

from tests.drill.records import Barred
from tests.support.waiting import eventually

_LIMIT, _TYPE = "holds", "holds.async"
_DELAY = 4
"""A pause or a hold has about 2 s to reach a database that was away, and it counts from that one's answer."""
_DEAD = "SELECT FROM duetime.dead_jobs WHERE id = $1::uuid"


class Barriers:
    """Each round has a name of its own, so a request that arrives late cannot let the next round go."""

    def __init__(self, stage, random):
        self._stage, self._producer, self._random = stage, stage.producer, random
        self._job = partial(stage.producer.job, options={"queue": "held"}, held=True)

    async def run(self, rota):
        async def repeat(kind, bar):
            for number in itertools.count():
                if not await rota.turn(1):
                    return
                with contextlib.suppress(AssertionError):  # The checker says what is wrong.
                    await bar(f"{kind}-{number}")

        await self._producer.call("PUT", f"/limits/{_LIMIT}", {"types": [_TYPE]})
        await asyncio.gather(
            repeat("blocked", self._dead_head), repeat("paused", self._pause), repeat("held", self._hold)
        )

    async def _dead_head(self, name):
        """One job is behind the head as it dies, and one joins later."""
        jobs = [self._job(type, sequence=name) for type in ("reject", "work", "work")]
        head, *ids = await self._producer.submit(jobs[:2])
        await eventually(lambda: self._stage.sql(_DEAD, head), 120, interval=0.5)
        ids += await self._producer.submit(jobs[2:])
        await self._let_go("a dead head", jobs[1:], ids, partial(self._producer.cancel, head))

    async def _pause(self, name):
        change = partial(self._producer.call, "PATCH", f"/groups/{name}")
        await change({"paused": True})
        await self._bar("a paused group", "work", name, partial(change, {"paused": False}))

    async def _hold(self, name):
        change = partial(self._producer.call, "POST", f"/limits/{_LIMIT}/hold")
        await change({"for": "1h", "group": name})
        await self._bar("a hold", _TYPE, name, partial(change, {"for": 0, "group": name}))

    async def _bar(self, by, type, group, release):
        jobs = [self._job(type, group=group, delay=_DELAY) for _ in range(3)]
        ids = await self._producer.submit(jobs)
        await asyncio.sleep(_DELAY)
        await self._let_go(by, jobs, ids, release)

    async def _let_go(self, by, jobs, ids, release):
        """The release is repeated, since an API that was frozen may apply an earlier try of the bar after it."""

        async def have_run():
            await release()
            await asyncio.sleep(1)
            return not await self._stage.unfinished(ids)

        await asyncio.sleep(self._random.uniform(1.5, 2.5))
        self._stage.log.write(Barred(by, [sent.serial for _, sent in jobs], time.time()))
        await eventually(have_run, 120)
