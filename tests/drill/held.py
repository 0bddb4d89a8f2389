"""The load that limits and sequences hold back. In its shift each has a backlog, and never a long one."""

import asyncio
import contextlib
import time
from functools import partial

from tests.drill.records import Limit, Probe
from tests.support.waiting import eventually

LIMITS = [
    Limit("concurrency", 4),
    Limit("group_concurrency", 2, per_group=True),
    Limit("rate", 10, period=1),
    Limit("group_rate", 5, period=1, per_group=True),
]

_GROUPS = ["a", "b", "c"]
_WAVE = 36
_YET_TO_SNOOZE = "SELECT FROM duetime.jobs WHERE id = ANY ($1::uuid[]) AND (fence = 0 OR token IS NOT NULL)"


class HeldLoad:
    def __init__(self, stage, random):
        self._stage, self._producer, self._random = stage, stage.producer, random
        # Executors pull held jobs, with whatever else is due in their lane. There, Kafka would go untested.
        self._job = partial(stage.producer.job, options={"queue": "held"})

    async def create_limits(self):
        for limit in LIMITS:
            bounds = (
                {"rate": f"{limit.most}/{limit.period}s"} if limit.period else {"concurrency": limit.most}
            )
            request = {"types": _types(limit), **({"per_group": bounds} if limit.per_group else bounds)}
            await self._producer.call("PUT", f"/limits/{limit.name}", request)
            self._stage.log.write(limit)

    async def run(self, rota):
        draws = [partial(self._limited, limit) for limit in LIMITS] + [self._in_sequence]
        await asyncio.gather(*(self._keep_up(draw, rota, number % 2) for number, draw in enumerate(draws)))

    async def probe(self):
        """Asks for every permit at once, with jobs that wait for each other. Call it when all other work is over.

        Ahead of them goes one that snoozes for an hour, and must give its permit back meanwhile.
        """
        producer, now, snoozers, fillers = self._producer, time.time(), [], []
        for limit in (limit for limit in LIMITS if not limit.period):
            for group in _GROUPS if limit.per_group else [None]:
                self._stage.log.write(Probe(limit.name, group, now))
                job = partial(self._job, _types(limit)[0], limit=limit.name, group=group)
                snoozers.append(job(now, snooze=3600))
                fillers += [job(now, meet=[f"{limit.name}-{group}", limit.most]) for _ in range(limit.most)]
        ids = await producer.submit(snoozers)

        async def have_snoozed():
            return not await self._stage.sql(_YET_TO_SNOOZE, ids)

        with contextlib.suppress(AssertionError):  # The checker says what is wrong.
            await eventually(have_snoozed, 10, interval=0.1)
        with contextlib.suppress(AssertionError):
            await self._stage.finished(await producer.submit(fillers), 40)
        for id in ids:
            await producer.interrupt(id)
        with contextlib.suppress(AssertionError):
            await self._stage.finished(ids, 10)

    async def _keep_up(self, draw, rota, shift):
        async def is_low():
            return rota.is_over() or await self._stage.unfinished(ids) <= _WAVE // 3

        while await rota.turn(shift):
            ids = await self._producer.submit([draw() for _ in range(_WAVE)])
            await asyncio.sleep(1)
            with contextlib.suppress(AssertionError):
                await eventually(is_low, 120, interval=0.5)

    def _limited(self, limit, **more):
        random = self._random
        return self._job(
            random.choice(_types(limit)),
            limit=limit.name,
            group=random.choice(_GROUPS),
            seconds=0 if limit.period else random.uniform(0.1, 0.6),
            failures=int(random.random() < 0.1),
            **more,
        )

    def _in_sequence(self):
        random = self._random
        sequence = random.choice("uvwxyz")
        type = random.choice(["work", "work", "work_in_thread", "fail_twice", "snooze_once", None])
        if type is None:
            return self._limited(LIMITS[1], sequence=sequence)
        return self._job(type, sequence=sequence, seconds=random.uniform(0, 0.3))


def _types(limit):
    return [f"{limit.name}.async", f"{limit.name}.thread"]
