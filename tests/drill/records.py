"""The drill's evidence: append-only logs, kept apart from Duetime's tables.

Times are seconds since 1970 on this machine's true clock, which is also the database's.
"""

import os
import time

import msgspec


class Record(msgspec.Struct, array_like=True, tag=True, gc=False):
    pass


# The producer's log.


class Sent(Record):
    """Written before the request leaves. `serial` is the producer's own name for the job.

    A `doomed` job should end dead. A `bad` one has a handler that misbehaves.
    """

    serial: int
    due: float
    doomed: bool = False
    bad: bool = False
    limit: str | None = None
    group: str | None = None
    sequence: str | None = None
    counts: bool = False
    """Its handler raises the counter, with `job.complete`."""
    held: bool = False
    """It waits for a pause, a hold or a dead head."""
    blocks: bool = False
    """Its handler blocks the event loop."""


class Resent(Record):
    """A submit of so many jobs got no answer, or a 503, and was sent again with the same keys."""

    jobs: int


class Acknowledged(Record):
    serial: int
    id: str
    at: float


class Move(Record):
    """Written before the request leaves, and again with `acknowledged` after a 200."""

    id: str
    to: float
    acknowledged: float | None = None


class Cancel(Record):
    """Written before the request leaves, and again with `acknowledged` after a 200."""

    id: str
    acknowledged: float | None = None


class Interrupt(Record):
    """Written after a 202."""

    id: str
    acknowledged: float


class Debounced(Record):
    """Written after the answer to a debounced submit. `id` is what that named."""

    serial: int
    key: str
    id: str
    at: float


class Follows(Record):
    """The job `serial` is to follow the jobs `after`, and not before `at`, when a batch's close was sent."""

    serial: int
    after: list[int]
    at: float
    in_batch: bool = False


class Limit(Record):
    """At `most` so many calls at once, or with a `period` so many in that time."""

    name: str
    most: int
    period: float | None = None
    per_group: bool = False


class Probe(Record):
    """From `at` on, jobs that wait for each other ask for all of a limit's permits, or all of one group's."""

    limit: str
    group: str | None
    at: float


class Barred(Record):
    """These jobs may not start before `until`, when the request that lets them go was sent."""

    by: str
    serials: list[int]
    until: float


class Schedule(Record):
    """Its slots are `first`, `first + every` and so on. Those through `until` are checked."""

    id: str
    first: float
    every: float
    until: float
    misfire: str
    overlap: str


class Backfill(Record):
    """Of a schedule with a slot at each second, from `first` through `last`. It was made at `live_from` or later."""

    schedule_id: str
    first: int
    last: int
    live_from: int
    concurrency: int


# The handlers' logs.


class Began(Record):
    """`rival` is another process that the kernel says is inside this job's handler, or 0."""

    id: str
    fence: int
    pid: int
    at: float
    run_at: float
    serial: int | None = None
    schedule_id: str | None = None
    slot: float | None = None
    rival: int = 0
    attempt: int = 1


class Ended(Record):
    """`how` is `returned`, `raised` or `stopped`."""

    id: str
    fence: int
    pid: int
    at: float
    how: str


class Counted(Record):
    """A row of the handlers' own table. Each raises the counter by one."""

    id: str
    fence: int


class Given(Record):
    """What a successor was told: a batch's counts, or the result of the job before it."""

    serial: int
    at: float
    value: dict[str, int] | int | None


# What the drill did and saw.


class Goal(Record):
    """The least that the drill set out to have: jobs, faults, and `each` of every one of `names`."""

    jobs: int
    faults: int
    each: int
    names: list[str]
    databases: int = 1


class Fault(Record):
    name: str
    began: float
    healed: float
    recovered: float


class Frozen(Record):
    pid: int
    since: float
    until: float


class CutOff(Record):
    """An executor's process could not reach Postgres."""

    pid: int
    since: float
    until: float


class Outage(Record):
    """Until the database could write again. A `silent` one left the services' connections open and dead."""

    fault: str
    database: int
    since: float
    until: float
    silent: bool = False


class Locked(Record):
    """A dispatcher was halted with some of this database's schedules locked."""

    database: int
    since: float
    until: float


class Busy(Record):
    """The share of the machine's processors that was in use, in the second before `at`."""

    at: float
    share: float


class Exited(Record):
    """`served` is when it began to. `status` is minus a signal's number, or None if the drill ended it.

    A worker that its supervisor killed or retired is `replaced`, and has no status.
    """

    pid: int
    at: float
    service: str = "executor"
    served: float | None = None
    status: int | None = None
    replaced: bool = False


class Surprise(Record):
    """No promise names it, but it must not happen: a service that crashes, a 500, no way back to health."""

    at: float
    what: str


# What Duetime says at the end.


class Stored(Record):
    """Handlers return their fence, so `result` names the attempt whose outcome was accepted."""

    id: str
    status: str
    result: int | None = None
    crashed_twice: bool = False
    """Whether its last two attempts both crashed, which no handler can log."""
    database: int = 0


class Run(Record):
    """A schedule's job, or with no `id` a range of skipped slots."""

    schedule_id: str
    first: float
    last: float
    count: int = 1
    id: str | None = None


_encode_lines = msgspec.json.Encoder().encode_lines
_decode = msgspec.json.Decoder(
    Sent
    | Resent
    | Acknowledged
    | Move
    | Cancel
    | Interrupt
    | Debounced
    | Follows
    | Limit
    | Probe
    | Barred
    | Schedule
    | Backfill
    | Began
    | Ended
    | Given
    | Counted
    | Goal
    | Fault
    | Frozen
    | CutOff
    | Outage
    | Locked
    | Busy
    | Exited
    | Surprise
    | Stored
    | Run
).decode


class Log:
    """Unbuffered, so what was written survives `kill -9`."""

    def __init__(self, path):
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)

    def write(self, *records):
        os.write(self._file, _encode_lines(records))

    def close(self):
        os.close(self._file)


def read(folder):
    for path in sorted(folder.glob("*.jsonl")):
        with path.open("rb") as lines:
            yield from (_decode(line) for line in lines if line.endswith(b"\n"))


def wall_offset():
    """What turns the monotonic clock, which all processes share and none has faked, into the true time."""
    return min(-time.monotonic() + time.time() for _ in range(100))
