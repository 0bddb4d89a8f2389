"""Turns a caller's values into JSON, paths and query strings, and refuses what would not survive the trip."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from types import NoneType
from typing import Any
from urllib.parse import quote
from uuid import UUID

import msgspec

from duetime._wire import fields, round_trip
from duetime._wire.trace_context import TraceContext
from duetime.errors import NotFound

_UNCHANGED = frozenset({str, int, bool, NoneType, datetime, timedelta})
"""Values that need no check of how they would be read back."""
_WANTED = {"then": "Give a request, such as `task.job(...)`.", "batch": "Give the batch's `id`."}


def to_json(value: Any, field: str) -> bytes:
    try:
        encoded = round_trip.encode(value)
        if not round_trip.is_plain_json(value, encoded):
            round_trip.require_unchanged(value, field)
    except RecursionError:
        raise fields.invalid(field, "it contains itself, or is nested too deep. Flatten it.") from None
    except (TypeError, ValueError) as error:
        advice = "Convert it first."
        if not isinstance(value, Mapping):
            advice = _WANTED.get(field, advice)
        raise fields.invalid(field, f"it cannot be sent as JSON: {error}. {advice}") from None
    return encoded


def body(values: Mapping[str, Any]) -> bytes:
    """Encodes a request. If that fails it goes field by field, so that the error names the field at fault."""
    try:
        return round_trip.encode(
            {
                name: value if type(value) in _UNCHANGED else msgspec.Raw(to_json(value, name))
                for name, value in values.items()
            }
        )
    except (TypeError, ValueError):
        pass
    return round_trip.encode({name: msgspec.Raw(to_json(value, name)) for name, value in values.items()})


def plain_bodies(requests: Sequence[Mapping[str, Any]]) -> list[bytes] | None:
    """`body` for many requests, with one check for them all. None if any value needs a closer look."""
    values = [value for request in requests for value in request.values() if type(value) not in _UNCHANGED]
    try:
        if round_trip.is_plain_json(values, round_trip.encode(values)):
            return list(map(round_trip.encode, requests))
    except (TypeError, ValueError, RecursionError):
        pass
    return None


def filters(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out what is None, and joins several statuses."""
    given = {name: value for name, value in values.items() if value is not None}
    if isinstance(given.get("status"), list | tuple | set | frozenset):
        given["status"] = ",".join(map(str, given["status"]))
    return given


def query(values: Mapping[str, Any]) -> dict[str, Any]:
    return msgspec.json.decode(body(filters(values)), type=dict[str, Any])


def id_segment(id: str | UUID) -> str:
    """Validates an id for use in a URL's path, where other text could lead to another route."""
    try:
        return str(UUID(str(id)))
    except ValueError:
        raise NotFound(f"{fields.shown(id)} is not an id. Ids are UUIDs.", field="id") from None


def segment(field: str, name: str) -> str:
    if not isinstance(name, str):
        raise fields.invalid(field, f"{fields.shown(name)} is not text. Pass a str.")
    escaped = quote(fields.name(field, name), safe="")
    # httpx would treat these as relative paths, and remove them.
    return escaped.replace(".", "%2E") if name in (".", "..") else escaped


def traceparent() -> str | None:
    """The caller's trace context, as `enqueue` stores it."""
    return TraceContext.current().stored()
