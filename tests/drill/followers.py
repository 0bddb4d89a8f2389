"""The load of batches and chains: work that must be followed by exactly one job, and by none too soon."""

import asyncio
import time

from tests.drill.records import Follows

_TYPES = ["work", "work", "work", "work_in_thread", "fail_twice", "snooze_once"]
# Executors pull a `then` job, with whatever else is due in its lane. There, Kafka would go untested.
_OWN_LANE = {"queue": "held"}


class Followers:
    def __init__(self, stage, random):
        self._log, self._producer, self._random = stage.log, stage.producer, random

    async def run(self, rota):
        async def keep_sending(send, gap):
            while await rota.turn(2):
                await send()
                await asyncio.sleep(gap)

        await asyncio.gather(keep_sending(self._batch, 0.3), keep_sending(self._chain, 1))

    async def _batch(self):
        """It may be empty, and its first members may all have ended before the rest join."""
        random, producer = self._random, self._producer
        then, successor = self._successor()
        self._log.write(successor)
        batch = await producer.call("POST", "/batches", {"key": str(successor.serial), "then": then})
        if batch is None:
            return
        members = []
        for _ in range(random.randint(0, 3)):
            jobs = [self._job([*_TYPES, "reject"], batch=batch["id"]) for _ in range(random.randint(1, 8))]
            members += [sent.serial for _, sent in jobs]
            await producer.submit(jobs)
            await asyncio.sleep(random.uniform(0, 1.5))
        self._log.write(Follows(successor.serial, members, time.time(), in_batch=True))
        await producer.call("POST", f"/batches/{batch['id']}/close")

    async def _chain(self):
        """Nothing may follow a first job that is rejected."""
        request, first = job = self._job([*_TYPES, "reject"])
        previous = first
        for _ in range(1 if first.doomed else self._random.randint(1, 3)):
            request["then"], successor = self._successor()
            self._log.write(successor, Follows(successor.serial, [previous.serial], time.time()))
            request, previous = request["then"], successor
        await self._producer.submit([job])

    def _job(self, types, **options):
        return self._producer.job(
            self._random.choice(types), options=options | _OWN_LANE, seconds=self._random.uniform(0, 0.5)
        )

    def _successor(self):
        request, sent = self._producer.job(
            "follow", time.time(), keyed=False, options=_OWN_LANE, failures=int(self._random.random() < 0.2)
        )
        del request["run_at"]
        return request, sent
