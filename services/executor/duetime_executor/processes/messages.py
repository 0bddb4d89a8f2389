"""What an executor's processes tell each other."""

from typing import Any, Literal

from msgspec import Struct

from duetime.job import Job

ExitReason = Literal["crashed", "stuck", "max_memory", "max_jobs", "signal", "surplus"]
"""Why a worker ends."""

Sample = tuple[str, dict[str, str], float]
Family = tuple[str, str, str, list[Sample]]
"""A metric's name, description, type and samples."""

Unstopped = dict[str, tuple[str, str]]
"""Handlers that did not stop. By job id, why each should have, and its stack."""


# From a worker to the supervisor.


class Ready(Struct):
    """Sent before the first job starts. The supervisor reads no settings itself, which keeps it small."""

    name: str
    database_urls: list[str]
    lease: float
    log_level: str
    log_format: str


class WorkerStatus(Struct):
    """Sent several times a second from the event loop, so silence means that the loop is blocked."""

    busy: int = 0
    """Running jobs, except those that are stuck."""
    has_database: bool = True
    stuck_loops: list[str] = []
    leaving: ExitReason | None = None
    """It takes no more jobs."""
    stopping: bool = False
    """It has begun a drain, which has a time limit."""


class Metrics(Struct):
    families: list[Family]


class Parting(Struct):
    """Its work is over, and it may be killed."""

    unstopped: Unstopped


# From the supervisor to a worker.


class Room(Struct):
    taken: int
    """How much of its concurrency is in use by the workers that it replaces."""
    may_recycle: bool


class Retire(Struct):
    """Take no more jobs, and exit when those that run have ended."""


class Drain(Struct):
    """Act as on SIGTERM. The signal would not do, as a handler may have changed what it does."""


class Scrape(Struct):
    """Answered by `Metrics`."""


class CountOutcomes(Struct):
    """Outcomes that the supervisor has stored, for a worker to count with its own and pass on to OTLP."""

    outcomes: dict[Any, int]


# Between a worker and an isolated process, which answers a `RunJob` with an `Ending`.


class Idle(Struct):
    """The app's lifespan is open."""


class RunJob(Struct):
    job: Job[Any]
    row: dict[str, Any]


class StopJob(Struct):
    reason: Literal["timed_out", "interrupted", "released"]
    grace: float
    """The process is killed after this many seconds."""


class Stack(Struct):
    """Where a handler is that has used half of its grace."""

    text: str


class Exit(Struct):
    pass
