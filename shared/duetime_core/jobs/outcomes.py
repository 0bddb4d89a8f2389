"""How an attempt ends."""

from typing import Literal
from uuid import UUID

from msgspec import Struct

MAX_ERROR = 8000

Kind = Literal[
    "done",
    # These count against `max_attempts`. `rejected` also makes the job dead at once.
    "failed",
    "timed_out",
    "stuck",  # It timed out and had to be killed. It is recorded as `timed_out`.
    "crashed",  # It crashed a process in which no other job was running.
    "rejected",
    # These do not count against `max_attempts`.
    "snoozed",
    "snoozed_limit",  # Every job under its limit waits as long. It is recorded as `snoozed`.
    "released",
    "not_called",  # Handed back before its handler was called. It is recorded as `released`.
    "shared_crash",  # It is recorded as `crashed`, and does end a job with `max_attempts` of 1.
    "unknown_type",
    "interrupted",
]
SPENDING: frozenset[Kind] = frozenset({"failed", "timed_out", "stuck", "crashed", "rejected"})


class Outcome(Struct, gc=False):
    """How an attempt ended. It is stored only if the job is still running under this fence and token."""

    id: UUID
    fence: int
    token: int
    kind: Kind
    result: str | None = None
    error: str | None = None
    delay: float = 0.0
    plain: bool = False
    """The job is known to have no batch, `then` or sequence. None can be added while it runs."""


def storable(error: str) -> str:
    """Makes error text fit for Postgres and the size limit.

    Long text loses its middle, since the start gives the cause and the end gives the place.
    """
    if len(error) > MAX_ERROR:
        error = f"{error[: MAX_ERROR // 2]}\n[...]\n{error[-MAX_ERROR // 2 :]}"
    return error.replace("\0", "\\0").encode(errors="backslashreplace").decode()
