"""Opens connections to a database: finds its primary, and learns whether a pooler is in between."""

import asyncio
import re
from enum import IntEnum
from typing import Any

import asyncpg

from duetime.errors import SetupError
from duetime_core.db import arrays
from duetime_core.db.pooled import PooledConnection
from duetime_core.db.statements import query
from duetime_core.db.url import EXAMPLE, DatabaseUrl

_SESSION_SETTINGS = {
    # `statements.py` explains why query plans are fixed.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    "work_mem": "32MB",
    "timezone": "UTC",
    "default_transaction_isolation": "read committed",
    # A frozen or vanished process must not keep its row locks.
    "idle_in_transaction_session_timeout": "5s",
    "tcp_user_timeout": "10s",
}
_HEAD_START = 0.3
# Poolers have no error codes for these. The words are PgBouncer's and Supavisor's.
_REFUSED_SETTING = "unsupported startup parameter"
_POOLER_IS_FULL = re.compile(r"no more connections allowed|max client(s| connections) reached", re.IGNORECASE)


class NotConnected(ConnectionError):
    """No connection was made, so nothing was sent."""


_TRY_NEXT_HOST = NotConnected, asyncpg.TooManyConnectionsError
"""A full standby refuses the login before it can be known for a standby."""


class _Way(IntEnum):
    """How the session's settings reach Postgres. They are tried in this order."""

    PARAMETERS = 0
    OPTIONS = 1
    """In the one start-up parameter `options`. Neon's proxy passes that on, and drops the others."""
    EACH_TRANSACTION = 2


def session_settings(statement_timeout: float) -> dict[str, str]:
    return _SESSION_SETTINGS | {"statement_timeout": str(round(statement_timeout * 1000))}


class Address:
    """One database, perhaps on several hosts of which one is the primary. `name` holds no password."""

    def __init__(self, url: str) -> None:
        self._url = DatabaseUrl(url)
        self.name, self._urls = self._url.name, list(self._url.by_host)
        self._way = _Way.EACH_TRANSACTION if self._url.names_pooler else _Way.PARAMETERS

    @property
    def pooled(self) -> bool:
        """Behind a pooler, where a session's settings, statements and LISTEN are lost.

        Unless the URL says so, this is known only once the database has been reached.
        """
        return self._way is _Way.EACH_TRANSACTION

    async def connect(self, *_: Any, statement_timeout: float = 0, **options: Any) -> asyncpg.Connection:
        """Connects to the first host that answers, beginning with the last good one.

        The next host is tried after a short wait, so a host that hangs causes little delay.
        """
        untried = list(self._urls)
        attempts: dict[asyncio.Task[asyncpg.Connection], str] = {}
        chosen = None
        try:
            while untried or not all(attempt.done() for attempt in attempts):
                if untried:
                    url = untried.pop(0)
                    attempts[asyncio.create_task(self._connect_to(url, statement_timeout, options))] = url
                if pending := [attempt for attempt in attempts if not attempt.done()]:
                    patience = _HEAD_START if untried else None
                    await asyncio.wait(pending, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
                for attempt in attempts:
                    if attempt.done() and not isinstance(attempt.exception(), _TRY_NEXT_HOST):
                        chosen = attempt
                        self._urls.sort(key=attempts[attempt].__ne__)
                        return attempt.result()
            errors = [attempt.exception() for attempt in attempts]
            # A server that is full is well, and so are the connections that it has.
            is_full = any(isinstance(error, asyncpg.TooManyConnectionsError) for error in errors)
            kind = asyncpg.TooManyConnectionsError if is_full else NotConnected
            raise kind("; ".join(dict.fromkeys(map(str, errors)))) from errors[0]
        finally:
            for attempt in attempts.keys() - {chosen}:
                attempt.cancel()
                attempt.add_done_callback(_discard)

    async def _connect_to(self, url: str, timeout: float, options: dict[str, Any]) -> asyncpg.Connection:
        try:
            way = self._way
            while not (connection := await self._try(url, way, timeout, options)):
                way = _Way(way + 1)
            self._way = max(self._way, way)
            return connection
        except asyncpg.TooManyConnectionsError:
            raise
        except (OSError, asyncpg.PostgresError) as error:
            if _POOLER_IS_FULL.search(str(error)):
                raise asyncpg.TooManyConnectionsError(str(error)) from None
            if isinstance(error, asyncpg.UndefinedObjectError) or _REFUSED_SETTING in str(error):
                raise SetupError(f"The URL of {self.name} has an option to take out: {error}.") from None
            raise NotConnected(str(error) or "it did not answer in time") from error
        except (ValueError, OverflowError) as error:
            if str(error).startswith("root certificate file"):
                raise SetupError(
                    f"The URL of {self.name} needs `sslrootcert`: the file of the authority that signed the "
                    "server's certificate, or `system` for a public one."
                ) from None
            raise SetupError(  # The error's own text may quote the password.
                f"DUETIME_DATABASE_URL has a wrong port or option. It looks like {EXAMPLE}"
            ) from None

    async def _try(
        self, url: str, way: _Way, timeout: float, options: dict[str, Any]
    ) -> asyncpg.Connection | None:
        """Gives None if settings that are sent this way are refused or dropped."""
        pooled = way is _Way.EACH_TRANSACTION
        if pooled:
            options = options | {"statement_cache_size": 0, "connection_class": PooledConnection}
        connection = None
        try:
            async with asyncio.timeout(self._url.connect_timeout):
                connection = await asyncpg.connect(
                    url,
                    password=self._url.read_password(),
                    server_settings=self._parameters(way, timeout),
                    **options,
                )
                # `execute` prepares nothing, so it is safe behind a pooler that has not been noticed yet.
                if await connection.execute(query("is_writable").text) != "SELECT 1":
                    raise NotConnected("it is read-only")
                if pooled or await connection.execute(query("has_our_settings").text) == "SELECT 1":
                    arrays.declare(connection)
                    usable: asyncpg.Connection = connection
                    connection = None
                    return usable
        except asyncpg.PostgresError as error:
            is_refusal = _REFUSED_SETTING in str(error) or isinstance(error, asyncpg.FeatureNotSupportedError)
            if pooled or not is_refusal:
                raise
        finally:
            if connection:
                connection.terminate()
        return None

    def _parameters(self, way: _Way, timeout: float) -> dict[str, str]:
        parameters, words = {"application_name": "duetime"}, [self._url.server_options]
        if way is _Way.PARAMETERS:
            parameters |= session_settings(timeout)
        elif way is _Way.OPTIONS:
            words += [
                f"-c {name}=" + to.replace(" ", r"\ ") for name, to in session_settings(timeout).items()
            ]
        if joined := " ".join(filter(None, words)):
            parameters["options"] = joined
        return parameters


def _discard(attempt: asyncio.Task[asyncpg.Connection]) -> None:
    if not attempt.cancelled() and not attempt.exception():
        attempt.result().terminate()
