"""Calls one of Duetime's SQL functions on an application's own connection, whatever its driver.

The drivers are told apart by their methods, so that none of them has to be installed. Only text goes in and comes
out, since that is what every driver passes unchanged, whatever adapters it has been given.
"""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from duetime.errors import Conflict, Forbidden, Invalid, SetupError
from duetime.job import PermanentError

_NO_FUNCTION = ("3F000", "42883")


class NoTransaction(Invalid, PermanentError):
    """The handler's writes have committed on their own, and every retry would repeat them."""


class Call(NamedTuple):
    function: str
    arguments: Mapping[str, tuple[str, str]]
    """By name, each one's text and SQL type."""
    if_missing: str
    """What to say in a database that lacks the function."""

    def statement(self, placeholder: str) -> str:
        arguments = (
            f"CAST(CAST({placeholder.format(name=name, number=number)} AS text) AS {type})"
            for number, (name, (_, type)) in enumerate(self.arguments.items(), 1)
        )
        return f"SELECT duetime.{self.function}({', '.join(arguments)})"

    def values(self) -> list[str]:
        return [text for text, _ in self.arguments.values()]


def require_blocking(connection: Any, otherwise: str) -> None:
    if _is_async(connection):
        raise refusal(connection, f"is async. Use `await {otherwise}(...)`.")


def require_async(connection: Any, otherwise: str) -> None:
    if not _is_async(connection):
        raise refusal(connection, f"is not async. Use `{otherwise}(...)`.")


def refusal(connection: Any, problem: str) -> Invalid:
    kind = type(connection)
    return Invalid(f"connection: a {kind.__module__}.{kind.__qualname__} {problem}", field="connection")


def run(connection: Any, call: Call) -> str:
    if hasattr(connection, "scalar"):
        return _run_in_sqlalchemy(_unscoped(connection), call)
    with _cursor(connection) as cursor, _explained(call):
        cursor.execute(call.statement(_placeholder(cursor)), call.values())
        return _only_value(cursor.fetchone())


async def arun(connection: Any, call: Call) -> str:
    if hasattr(connection, "scalar"):
        return str(await _unscoped(connection).run_sync(_run_in_sqlalchemy, call))
    with _explained(call):
        if hasattr(connection, "fetchval"):
            return str(await connection.fetchval(call.statement("${number}"), *call.values()))
        async with _cursor(connection) as cursor:
            await cursor.execute(call.statement(_placeholder(cursor)), call.values())
            return _only_value(await cursor.fetchone())


def _is_async(connection: Any) -> bool:
    """Refuses a pool or an engine, which would commit apart from the caller's transaction."""
    if not hasattr(connection, "acquire"):
        if hasattr(connection, "fetchval"):
            return True
        for telling in ("scalar", "commit"):
            if hasattr(connection, telling):
                return inspect.iscoroutinefunction(getattr(connection, telling))
    raise refusal(
        connection,
        "has no transaction to join. Pass the connection or session that does your other writes, from psycopg, "
        "asyncpg, Django or SQLAlchemy.",
    )


def _cursor(connection: Any) -> Any:
    """The row factory of a psycopg 3 connection may build the application's own classes."""
    if hasattr(connection, "row_factory"):
        return connection.cursor(row_factory=lambda _: tuple)
    return connection.cursor()


def _placeholder(cursor: Any) -> str:
    raw = sys.modules.get("psycopg.raw_cursor")
    return "${number}" if raw and isinstance(cursor, raw.RawCursor | raw.AsyncRawCursor) else "%s"


def _only_value(row: Any) -> str:
    return str(next(iter(row.values())) if isinstance(row, Mapping) else row[0])


def _unscoped(connection: Any) -> Any:
    return connection() if hasattr(connection, "session_factory") else connection


def _run_in_sqlalchemy(connection: Any, call: Call) -> str:
    """It goes around a session, which would first flush the caller's own changes, and raise their errors."""
    from sqlalchemy import text

    if hasattr(connection, "get_bind"):
        connection = connection.connection(bind_arguments={"bind": _bind_of(connection)})
    with _explained(call):
        values = dict(zip(call.arguments, call.values(), strict=True))
        return str(connection.scalar(text(call.statement(":{name}")), values))


def _bind_of(session: Any) -> Any:
    from sqlalchemy.exc import UnboundExecutionError

    try:
        return session.get_bind()
    except UnboundExecutionError:
        # They are public from SQLAlchemy 2.1.
        binds = set(getattr(session, "binds", getattr(session, "_Session__binds", {})).values())
    if len(binds) != 1:
        way_out = (
            'Pass `session.connection(bind_arguments={"mapper": Model})`, with a model of the right one.'
        )
        raise refusal(session, f"is bound to {len(binds)} databases. {way_out}")
    return binds.pop()


@contextmanager
def _explained(call: Call) -> Iterator[None]:
    """Explains Duetime's own refusals, and errors of setup.

    Any other error stays the driver's own, so that the caller's retry logic recognises it.
    """
    try:
        yield
    except Exception as error:
        cause: Any = getattr(error, "orig", error)  # SQLAlchemy wraps the driver's error, and so does Django.
        cause = cause.__cause__ or cause
        state = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None)
        message = str(cause).partition("\n")[0]
        if state == "DT003":
            raise Forbidden(message, field=message.partition(":")[0]) from error
        if state == "DT010":
            raise Conflict(message, code="stale_attempt") from error
        if state == "DT011":
            raise NoTransaction(message, field="connection") from error
        if state in _NO_FUNCTION:
            message = call.if_missing
        elif state == "42501":
            message = "This role lacks a grant. It needs USAGE on `duetime` and EXECUTE on `duetime.enqueue`."
        elif state != "DT002":
            raise
        raise SetupError(message) from error
