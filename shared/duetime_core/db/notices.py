"""Word that jobs are due soon, by NOTIFY. It only saves waiting for a poll, so it may be lost."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Mapping
from datetime import datetime, timedelta
from typing import NoReturn

import msgspec

from duetime._wire.lanes import Lane
from duetime.errors import Unavailable
from duetime_core.db.database import Database, Fetcher, Session, as_json, read_clock

SOON = timedelta(seconds=2)
"""A job that is due by then is handled at once. Later ones are gathered into batches."""

DUE, SHORT_LIVED = "duetime", "duetime_short_lived"
PULL, PERMITS = "duetime_pull", "duetime_permits"

_TOO_SOON_TO_POLL = timedelta(seconds=0.25)
_MOST_LANES = 60  # The payload of a NOTIFY is limited to 8,000 bytes.
_GAP = 0.002
_PING_EVERY, _PATIENCE = 15.0, 5.0
_decode = msgspec.json.Decoder(list[tuple[Lane, datetime]]).decode


class Due(dict[Lane, datetime]):
    """For each lane, the earliest time among jobs that have just begun to wait."""

    def add(self, lane: Lane, run_at: datetime) -> None:
        if lane not in self or run_at < self[lane]:
            self[lane] = run_at


class Notifier:
    """Sends NOTIFY outside the writers' transactions.

    Inside them, its global lock would make their commits run one at a time.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._due = Due()
        self._sending: asyncio.Task[None] | None = None

    def tell(self, due: Due) -> None:
        soon = self._database.clock.now() + SOON
        for lane, run_at in due.items():
            if run_at <= soon and (lane in self._due or len(self._due) < _MOST_LANES):
                self._due.add(lane, run_at)
        if self._due and (self._sending is None or self._sending.done()):
            self._sending = asyncio.create_task(self._send())

    async def _send(self) -> None:
        while self._due:
            due, self._due = self._due, Due()
            is_urgent = min(due.values()) <= self._database.clock.now() + _TOO_SOON_TO_POLL
            with contextlib.suppress(Unavailable):
                await self._database.fetch("notify", notice=as_json(list(due.items())), is_urgent=is_urgent)
            await asyncio.sleep(_GAP)


async def wake_executors(database: Fetcher, due: Due) -> None:
    """Makes all executors pull at once, for jobs that get no hint and may be too many for one."""
    notice = as_json(list(due.items())[:_MOST_LANES])
    await database.fetch("notify_on", channel=PULL, notices=[notice])


async def wake_admitters(database: Database, types: Collection[str]) -> None:
    """The limits of these types may have a job to admit."""
    with contextlib.suppress(Unavailable):
        await database.fetch("notify_at_once", channel=PERMITS, notices=list(types))


def of_due(heard: Callable[[Due], None]) -> Callable[[str], None]:
    """A receiver for any channel but `PERMITS`, whose notices are types."""

    def receive(notice: str) -> None:
        with contextlib.suppress(msgspec.DecodeError):
            heard(Due((lane, at) for lane, at in _decode(notice) if at.tzinfo))

    return receive


class Listener:
    """Passes each channel's notices to its receiver. Behind a pooler nothing can be heard, and polling has to do."""

    def __init__(self, database: Database, receivers: Mapping[str, Callable[[str], None]]) -> None:
        self.database, self._receivers = database, receivers
        self._wanted = set(receivers)
        self._attention = asyncio.Event()

    def tune(self, channels: Collection[str]) -> None:
        """Listens to only these of its channels."""
        if self._wanted != set(channels):
            self._wanted = set(channels)
            self._attention.set()

    async def run(self, alive: Callable[[], None]) -> NoReturn:
        """Runs until the connection breaks."""
        async with self.database.direct() as connection:
            can_hear, tuned, ping_at = not self.database.address.pooled, set(self._receivers), 0.0
            connection.add_termination_listener(lambda _: self._attention.set())
            async with asyncio.timeout(_PATIENCE):
                for channel in tuned if can_hear else ():
                    await connection.add_listener(channel, self._receive)
            while True:
                self._attention.clear()
                async with asyncio.timeout(_PATIENCE):
                    if can_hear and tuned != self._wanted:
                        tuned = self._wanted
                        await connection.execute("UNLISTEN *" + "".join(f"; LISTEN {each}" for each in tuned))
                    if time.monotonic() >= ping_at or connection.is_closed():
                        await read_clock(Session(connection))
                        ping_at = time.monotonic() + _PING_EVERY
                        alive()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(ping_at - time.monotonic()):
                        await self._attention.wait()

    def _receive(self, _connection: object, _pid: int, channel: str, notice: object) -> None:
        self._receivers[channel](str(notice))
