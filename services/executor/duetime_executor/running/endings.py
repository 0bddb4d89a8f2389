"""Turns what a handler returned or raised into an outcome that can always be stored."""

import contextlib
import random
import time
from typing import Any
from uuid import UUID

import msgspec

from duetime._time import parse_duration
from duetime._wire import ids, round_trip
from duetime._wire.arguments import Mismatch
from duetime._wire.fields import MAX_RESULT, is_too_deep
from duetime.job import PermanentError, Retry, Snooze
from duetime_core.db.database import Row
from duetime_core.jobs.outcomes import Kind, storable
from duetime_core.jobs.retries import backoff
from duetime_core.jobs.starts import extras_of
from duetime_executor.leases.held import StopReason
from duetime_executor.running import tracebacks

Ending = tuple[Kind, str | None, str | None, float]
"""The last four fields of an `Outcome`."""

ROLLOUT = 3600.0
"""For so long, a payload that does not fit its task waits for other code, and spends no attempt."""

_OURS = ("duetime", "duetime_executor")
DONE: Ending = ("done", None, None, 0.0)


class RetryNoSooner(Exception):
    """A failure whose retry waits for the longer of its backoff and `at_least` seconds."""

    at_least = 0.0


class NoRoom(Exception):
    """A built-in type cannot take the job yet. It is handed back, and spends no attempt."""

    def __init__(self, at_least: float) -> None:
        self.at_least = at_least


def returned(value: Any) -> Ending:
    """The work is done even if its result cannot be kept, and must not be repeated for that."""
    if value is None:
        return DONE
    try:
        result = _encode(value)
        if len(result) > MAX_RESULT or is_too_deep(result):
            raise ValueError(f"it has {len(result):,} bytes, and the limits are 64 KiB and 64 levels")
        msgspec.json.decode(result, type=msgspec.Raw)  # A Raw within it may hold anything.
        if b"null" in result and not round_trip.is_plain_json(value, result):
            round_trip.require_finite(value, "result")
        return "done", result.decode(), None, 0.0
    except Exception as error:
        return "done", None, storable(f"The result was not stored: {_summary(error)}"), 0.0


def raised(error: BaseException, job: Row) -> Ending:
    if isinstance(error, Snooze) and (delay := _wait(error, "delay")) is not None:
        return "snoozed_limit" if error.hold_limit is True else "snoozed", None, None, delay
    if isinstance(error, Mismatch) and (waited := _age(job)) < ROLLOUT:
        return "not_called", None, _describe(None, error.detail), _look_again_in(waited)
    if isinstance(error, NoRoom):
        return "not_called", None, None, max(_look_again_in(_age(job)), error.at_least)
    if isinstance(error, RetryNoSooner):
        return "failed", None, _describe(error), max(backoff_of(job), error.at_least)
    if isinstance(error, PermanentError):
        return "rejected", None, _describe(error), 0.0
    if isinstance(error, Retry) and (after := _wait(error, "after")) is not None:
        return "failed", None, _describe(error), after
    return "failed", None, _describe(error), backoff_of(job)


def stopped(reason: StopReason, job: Row, error: BaseException | None) -> Ending:
    """The traceback of a timeout shows what the handler was waiting for."""
    if reason == "timed_out":
        return (
            reason,
            None,
            _describe(error, f"It timed out: it ran for more than {job['timeout']:g}s."),
            backoff_of(job),
        )
    return reason, None, "It was interrupted." if reason == "interrupted" else None, 0.0


def not_called(reason: StopReason | None, job: Row) -> Ending:
    """For an attempt that ended before its handler was called."""
    return stopped(reason, job, None) if reason and reason != "released" else ("not_called", None, None, 0.0)


def unknown_type(job: Row, waited: float) -> Ending:
    delay = _look_again_in(waited)
    return "unknown_type", None, f"An executor had no handler for the type {job['type']!r}.", delay


def _look_again_in(waited: float) -> float:
    """Soon at first, as during a rolling deploy another executor can run it; then less and less often."""
    return min(max(waited / 4, 1), 30) * random.uniform(0.5, 1)


def _age(job: Row) -> float:
    """Seconds since it could first have started. A job may be submitted with a time in the past."""
    due: float = extras_of(job).backfilled_at or job["first_due"] or job["due"]
    return time.time() - max(due, ids.time_of(UUID(str(job["id"]))).timestamp())


def _wait(error: BaseException, attribute: str) -> float | None:
    """A subclass may have left it out, or set it to anything."""
    try:
        return parse_duration(getattr(error, attribute)).total_seconds()
    except Exception:
        return None


def backoff_of(job: Row) -> float:
    return backoff(job["attempt"], job["backoff_initial"], job["backoff_max"])


def _describe(error: BaseException | None, cause: str | None = None) -> str:
    """The first line is the cause, by which dead jobs are grouped. The user's traceback follows, and any notes."""
    details = ""
    if error is not None:
        frames = error.__traceback__
        while frames and str(frames.tb_frame.f_globals.get("__package__")).partition(".")[0] in _OURS:
            frames = frames.tb_next
        if not frames and isinstance(error.__cause__, StopIteration):  # No coroutine of ours can pass it on.
            return _describe(error.__cause__, cause)
        cause = cause or _summary(error)
        with contextlib.suppress(Exception):
            if frames:
                details = tracebacks.format_exception(error, frames)
            else:
                details = "".join(f"{note}\n" for note in getattr(error, "__notes__", ()))
    return storable(f"{cause}\n\n{details}".strip())


def _summary(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        return type(error).__name__


def _dump_model(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    raise TypeError(f"a {type(value).__name__} is not JSON")


_encode = msgspec.json.Encoder(enc_hook=_dump_model).encode
