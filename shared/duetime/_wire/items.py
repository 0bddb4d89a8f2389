"""Takes any number of items from a caller, and divides them into parts that each fit one request."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

from duetime._wire import fields

ROOM = fields.MAX_BODY - 1024  # The remainder is room for the JSON around the items.


def mappings(field: str, items: Any) -> list[Mapping[str, Any]]:
    if isinstance(items, Mapping | str):
        raise fields.invalid(field, f"it is one {type(items).__name__}. Pass a list of dicts.")
    found = list(items)
    for index, item in enumerate(found):
        if not isinstance(item, (dict, Mapping)):  # The first is far quicker to test.
            problem = f"{fields.shown(item)} is not a dict of the request's fields."
            raise fields.invalid(f"{field}[{index}]", problem, index=index, results=[])
    return found


def split(encoded: Sequence[Sized]) -> Iterator[slice]:
    if 0 < len(encoded) <= fields.MAX_BATCH and sum(map(len, encoded)) + len(encoded) < ROOM:
        yield slice(0, len(encoded))
        return
    first = size = 0
    for index, item in enumerate(encoded):
        if index - first == fields.MAX_BATCH or size + len(item) >= ROOM:
            yield slice(first, index)
            first, size = index, 0
        size += len(item) + 1
    if encoded:
        yield slice(first, len(encoded))
