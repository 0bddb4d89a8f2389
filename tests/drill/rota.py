"""When each side load works: limits, sequences, bursts, batches and the like."""

import asyncio
import time

SHIFTS, SHIFT = 3, 15


class Rota:
    """Unless it is `dense`, a side load works in one shift of three. All at once, they keep two cores busy."""

    def __init__(self, dense, stop, clock=time.monotonic):
        self._dense, self._stop, self._clock = dense, stop, clock
        self._began = clock()

    def is_on(self, shift):
        return self._dense or (self._clock() - self._began) // SHIFT % SHIFTS == shift

    def is_over(self):
        return self._stop.is_set()

    async def turn(self, shift):
        """Waits for that shift. False if the drill ends first."""
        while not (self.is_on(shift) or self.is_over()):
            await asyncio.sleep(0.25)
        return not self.is_over()
