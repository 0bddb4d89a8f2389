"""The debounced load: bursts of submits that fall before, on and after the start of their job."""

import asyncio
import itertools
import time

from tests.drill.records import Debounced, Sent

# On a slow machine, a submit takes longer than the short wait, and none would join another.
_WAITS = [(0.3, 1), (4, 10)]
_AT_ONCE = 3


class Bursts:
    def __init__(self, stage, random):
        self._log, self._producer, self._random = stage.log, stage.producer, random
        self._keys = (f"burst-{number}" for number in itertools.count())

    async def run(self, rota):
        async def keep_sending():
            while await rota.turn(2):
                await self._burst(next(self._keys))

        await asyncio.gather(*(keep_sending() for _ in range(_AT_ONCE)))

    async def _burst(self, key):
        """Each submit follows the answer to the last. Some are sent again later, as a slow retry would be."""
        random, began, requests = self._random, time.time(), []
        wait, max_wait = random.choice(_WAITS)
        for _ in range(random.randint(1, 10)):
            details = {"seconds": random.uniform(0, 0.6), "failures": int(random.random() < 0.2)}
            debounce = {"key": key, "wait": wait, "max_wait": max_wait}
            request, sent = self._producer.job(
                "work", options={"queue": "held", "debounce": debounce}, **details
            )
            del request["delay"]
            # The checks of sequences and of early starts then cover it too.
            self._log.write(Sent(sent.serial, min(time.time() + wait, began + max_wait), sequence=key))
            if id := await self._send(request):
                self._log.write(Debounced(sent.serial, key, id, time.time()))
            requests.append(request)
            if random.random() < 0.2:
                await self._send(random.choice(requests))
            await asyncio.sleep(random.choice([0.02, 0.1, random.gauss(wait, 0.02), random.uniform(0.3, 1)]))

    async def _send(self, request):
        if self._random.random() < 0.5:
            answer = await self._producer.call("POST", "/jobs", request)
            return answer and answer["id"]
        answer = await self._producer.call("POST", "/jobs/batch", {"jobs": [request]})
        return answer and answer["results"][0]["id"]
