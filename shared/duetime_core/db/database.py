"""Runs named statements on one database. Every way of not reaching it becomes `Unavailable`."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol, TypeVar
from uuid import UUID

import asyncpg
import msgspec
from asyncpg.pgproto import pgproto

from duetime.errors import Unavailable
from duetime_core.db.address import Address, NotConnected, session_settings
from duetime_core.db.clock import Clock
from duetime_core.db.durability import MAKE_TRANSACTION_DURABLE, DurableConnection
from duetime_core.db.ramp import Ramp, Spell
from duetime_core.db.statements import query

T = TypeVar("T")
Row = asyncpg.Record
NativeUUID = pgproto.UUID
"""The driver's own subclass, which is several times faster to make, send and print."""

TIMEOUT = 10.0
_TRIES = 4
_BLOCKED = 0.25
"""A timeout that fires this late shows that the loop was not running, and says nothing about the database."""
# Connection, read-only, login, no database, rollback, resources, object state, shutdown, system, wrong shard.
_PASSING_STATES = ("08", "25", "28", "3D", "40", "53", "55", "57", "58", "DT")


class Fetcher(Protocol):
    """A database, or an open transaction on one."""

    async def fetch(self, name: str, /, **parameters: Any) -> list[Row]: ...


class Session:
    def __init__(self, connection: asyncpg.Connection) -> None:
        self.connection = connection

    async def fetch(self, name: str, /, **parameters: Any) -> list[Row]:
        text, names = query(name)
        return await self.connection.fetch(text, *[parameters[name] for name in names])


class Database:
    def __init__(
        self,
        address: Address,
        *,
        connections: int = 8,
        timeout: float = TIMEOUT,
        identify: Callable[["Database", Session], Awaitable[None]] | None = None,
    ) -> None:
        self.address, self.name = address, address.name
        self.id: UUID | None = None
        """Known once it has been reached."""
        self.clock = Clock()
        self.failed_at: float | None = None
        """When it last could not be reached, on the monotonic clock, unless it has answered since."""
        self._timeout, self._identify = timeout, identify
        self._pool = asyncpg.create_pool(
            min_size=0,
            max_size=connections,
            max_queries=2**62,
            connect=self._connect,
            connection_class=DurableConnection,
            reset=_keep,
        )
        self._opened = False
        self._ramp, self._answered_at = Ramp(connections), 0.0
        self._begin_pooled = beginning(timeout)

    async def fetch(self, name: str, /, **parameters: Any) -> list[Row]:
        """One statement, in a transaction of its own."""
        return await self._run(lambda session: session.fetch(name, **parameters), transaction=False)

    async def transact(self, work: Callable[[Session], Awaitable[T]]) -> T:
        """Runs `work` in a transaction, and again if that is rolled back through no fault of its own."""
        return await self._run(work, transaction=True)

    async def sync_clock(self) -> None:
        sent = time.monotonic()
        now = await read_clock(self)
        self.clock.observe(now, sent, time.monotonic())

    @asynccontextmanager
    async def direct(self) -> AsyncIterator[asyncpg.Connection]:
        """A connection outside the pool and with no time limit, for listening and for maintenance."""
        connection = None
        try:
            connection = await self.address.connect()
            yield connection
        except Exception as error:
            if not _is_passing(error):
                raise
            raise self._unavailable(error) from error
        finally:
            if connection is not None:
                connection.terminate()

    def close(self) -> None:
        if self._opened:
            self._pool.terminate()

    async def _run(self, work: Callable[[Session], Awaitable[T]], transaction: bool) -> T:
        tries = _TRIES
        while True:
            tries -= 1
            deadline, spell = time.monotonic() + self._timeout, None
            try:
                async with asyncio.timeout(self._timeout):
                    spell = await self._ramp.take_turn()
                    try:
                        result = await self._run_once(work, transaction)
                    finally:
                        self._ramp.end_turn(spell)
            except Exception as error:
                if tries and isinstance(error, asyncpg.DeadlockDetectedError):
                    continue
                if tries and _lacks_partition(error):
                    await make_partitions(self)
                    continue
                if not _is_passing(error):
                    raise
                if (late := time.monotonic() - deadline) > _BLOCKED:
                    raise Unavailable(
                        f"This process's event loop was blocked for at least {late:.1f}s, "
                        f"so it could not read an answer from the database {self.name} in time."
                    ) from error
                if _is_lost(error):
                    await self._note_loss(error, spell, began=deadline - self._timeout)
                raise self._unavailable(error) from error
            self.failed_at, self._answered_at = None, time.monotonic()
            return result

    async def _note_loss(self, error: Exception, spell: Spell | None, began: float) -> None:
        self.failed_at = time.monotonic()
        if spell is not self._ramp.spell:
            return  # It says nothing about the connections that were made since.
        # One slow statement or failed login must not hold back the rest.
        may_be_alone = isinstance(error, TimeoutError | asyncpg.QueryCanceledError | NotConnected)
        if not (may_be_alone and self._answered_at > began):
            self._ramp.start_over(error)
        await self._pool.expire_connections()  # The idle ones are probably broken too.

    async def _run_once(self, work: Callable[[Session], Awaitable[T]], transaction: bool) -> T:
        if not self._opened:
            await self._pool
            self._opened = True
        connection: Any = await self._pool.acquire()
        try:
            if not self.address.pooled:
                await connection.keep_durable()
                if not transaction:
                    return await work(Session(connection))
            await connection.execute(self._begin_pooled if self.address.pooled else "BEGIN")
            try:
                result = await work(Session(connection))
            except Exception as error:
                if not _is_passing(error):
                    await connection.execute("ROLLBACK")
                raise
            await connection.execute("COMMIT")
            return result
        except BaseException as error:
            # Cancelling a statement waits for the server's answer, and the server may be hanging.
            if isinstance(error, asyncio.CancelledError) or _is_passing(error):
                _terminate(connection)
            raise
        finally:
            await self._pool.release(connection)

    async def _connect(self, *_: Any, **options: Any) -> asyncpg.Connection:
        connection = await self.address.connect(statement_timeout=self._timeout, **options)
        try:
            if self._identify:
                await connection.execute(self._begin_pooled if self.address.pooled else "BEGIN")
                await self._identify(self, Session(connection))
                await connection.execute("COMMIT")
        except BaseException:
            connection.terminate()
            raise
        return connection

    def _unavailable(self, error: Exception) -> Unavailable:
        cause = " ".join(str(error).split()) or "it did not answer in time"
        return Unavailable(f"The database {self.name} is unavailable: {cause}")


def beginning(timeout: float = 0) -> str:
    """Begins a transaction that relies on nothing in its session, which a pooler shares with strangers."""
    settings = "".join(f"SET LOCAL {name} = '{value}'; " for name, value in session_settings(timeout).items())
    return f"BEGIN ISOLATION LEVEL READ COMMITTED; {settings}{MAKE_TRANSACTION_DURABLE}"


async def read_clock(database: Fetcher) -> float:
    [row] = await database.fetch("read_clock")
    return float(row["now"])


async def make_partitions(database: Fetcher) -> None:
    """Those of `history` for today and the next two days."""
    await database.fetch("make_partitions")


def as_json(value: object) -> str:
    """For a `json` parameter."""
    return msgspec.json.encode(value).decode()


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, asyncpg.PostgresError):
        return error.sqlstate[:2] in _PASSING_STATES
    return isinstance(
        error, OSError | asyncpg.InterfaceError | asyncpg.InternalClientError
    ) and not isinstance(error, ValueError)


def _is_lost(error: Exception) -> bool:
    return not isinstance(error, asyncpg.PostgresError) or error.sqlstate[:2] in ("08", "25", "57")


def _lacks_partition(error: Exception) -> bool:
    """Whether a write failed because history lacks a partition.

    That happens after an outage that outlasts the partitions made ahead.
    """
    return isinstance(error, asyncpg.CheckViolationError) and error.table_name == "history"


def _terminate(connection: asyncpg.Connection) -> None:
    with suppress(asyncpg.InterfaceError):  # It broke, and the pool has taken it back.
        connection.terminate()


async def _keep(connection: asyncpg.Connection) -> None:
    """Replaces the pool's reset of a connection with nothing.

    No session state needs clearing, and the reset would double the cost of a short statement.
    """
