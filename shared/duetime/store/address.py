"""Reads a database URL, and opens connections to it."""

import asyncio
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import asyncpg

from duetime.errors import SetupError

SESSION_SETTINGS = {
    # Why plans are pinned is told in `queries`.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    "work_mem": "32MB",
    "timezone": "UTC",
    # A frozen or vanished process must not keep its row locks.
    "idle_in_transaction_session_timeout": "5s",
    "tcp_user_timeout": "10s",
}
_EXAMPLE = "postgresql://user:password@host:5432/name"
_CONNECT_TIMEOUT = 3.0


class Address:
    """One database, perhaps on several hosts of which one is the primary. `name` holds no password."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            options = dict(parse_qsl(parts.query))
            self._connect_timeout = float(options.pop("connect_timeout", 0)) or _CONNECT_TIMEOUT
        except ValueError:
            raise SetupError(f"DUETIME_DATABASE_URL cannot be read. It looks like {_EXAMPLE}") from None
        if parts.scheme.partition("+")[0] not in ("postgres", "postgresql"):
            raise SetupError(f"DUETIME_DATABASE_URL is not a Postgres URL. It looks like {_EXAMPLE}")
        if "@" in parts.path + parts.fragment or any("@" in option for option in options):
            raise SetupError("DUETIME_DATABASE_URL has a '/', '?' or '#' in its password. Percent-encode it.")
        user, at, hosts = parts.netloc.rpartition("@")
        self.name = unquote(hosts or options.get("host", "localhost")) + parts.path
        self.pooled = options.pop("pgbouncer", "").lower() in ("1", "true", "yes", "on")
        """Behind a pooler in transaction mode, where a session's settings, statements and LISTEN are lost."""
        options.setdefault("target_session_attrs", "primary")
        user = user.replace("@", "%40")
        self._urls = [
            f"postgresql://{user}{at}{host}{parts.path}?{urlencode(options)}" for host in hosts.split(",")
        ]

    async def connect(self, *_: Any, statement_timeout: float = 0, **options: Any) -> asyncpg.Connection:
        """Tries the hosts in turn, each with its own timeout, and the last good one first."""
        settings = {"application_name": "duetime"}
        if self.pooled:
            options["statement_cache_size"] = 0
        else:
            settings |= SESSION_SETTINGS | {"statement_timeout": str(round(statement_timeout * 1000))}
        failure: Exception = TimeoutError()
        for url in list(self._urls):
            try:
                async with asyncio.timeout(self._connect_timeout):
                    connection: asyncpg.Connection = await asyncpg.connect(
                        url, server_settings=settings, **options
                    )
                return connection
            except (OSError, asyncpg.PostgresError, asyncpg.TargetServerAttributeNotMatched) as error:
                failure = error
                self._urls.sort(key=url.__eq__)
            except (ValueError, OverflowError):  # Its text may quote the password.
                raise SetupError(
                    f"DUETIME_DATABASE_URL has a wrong port or option. It looks like {_EXAMPLE}"
                ) from None
        raise failure
