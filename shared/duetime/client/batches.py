"""Sends any number of items, in as few batches as the API's limits allow."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Raw

from duetime._wire import encoding, fields
from duetime._wire.items import ROOM, split
from duetime._wire.records import BatchResult, ItemResult
from duetime.client.plans import Plan, Planner
from duetime.errors import DuetimeError, TooLarge

_TIMEOUT = 120.0
_CHECKED_AT_ONCE = 200


def send(
    client: Planner, field: str, items: Sequence[Mapping[str, Any]], dedupes_by: str, **rest: Any
) -> Plan[list[ItemResult]]:
    """An error counts `index` as the caller does, and has the `results` of the batches before it."""
    results: list[ItemResult] = []
    encoded: list[bytes] = []
    for first in range(0, len(items), _CHECKED_AT_ONCE):
        some = items[first : first + _CHECKED_AT_ONCE]
        if (bodies := encoding.plain_bodies(some)) is None or max(map(len, bodies)) >= ROOM:
            bodies = [_encode(field, index, item) for index, item in enumerate(some, first)]
        encoded += bodies
    for part in split(encoded):
        body = encoding.body({field: Raw(b"[%b]" % b",".join(encoded[part])), **rest})
        path, keyed = f"/{field}/batch", all(item.get(dedupes_by) is not None for item in items[part])
        try:
            answer = yield from (
                client._submit(BatchResult, path, body, keyed=keyed, timeout=_TIMEOUT)
                if field == "jobs"
                else client._call(BatchResult, "POST", path, body, repeatable=keyed, timeout=_TIMEOUT)
            )
        except DuetimeError as error:
            raise _renumbered(error, field, results) from error.__cause__
        results += answer.results
    return results


def _encode(field: str, index: int, item: Mapping[str, Any]) -> bytes:
    try:
        encoded = encoding.body(item)
    except DuetimeError as error:
        raise fields.within(f"{field}[{index}]", error, index=index, results=[]) from None
    if len(encoded) >= ROOM:
        raise TooLarge(
            f"{field}[{index}]: {len(encoded):,} bytes is too large. A payload may have 256 KiB.",
            field=f"{field}[{index}]",
            index=index,
            results=[],
        )
    return encoded


def _renumbered(error: DuetimeError, field: str, results: list[ItemResult]) -> DuetimeError:
    def shift(text: str) -> str:
        return re.sub(rf"^{field}\[(\d+)\]", lambda found: f"{field}[{int(found[1]) + len(results)}]", text)

    detail, extra = shift(error.detail), dict(error.extra)
    if "index" in extra:
        extra["index"] += len(results)
    if "field" in extra:
        extra["field"] = shift(extra["field"])
    if results:
        detail += (
            f" The first {len(results):,} {field} went in an earlier request, and are stored."
            " Do not send those again."
        )
    return type(error)(detail, code=error.code, results=results, **extra)
