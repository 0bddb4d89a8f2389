"""What the list routes share."""

from typing import Annotated, Protocol
from uuid import UUID

from msgspec import Meta

from duetime.errors import Forbidden
from duetime.model import fields
from duetime_api.routing import Call

Limit = Annotated[int, Meta(ge=1, le=1000)]
Cursor = Annotated[str, Meta(description="The `next` of the page before.")]


class Owned(Protocol):
    owner: str | None


def position(cursor: str | None) -> UUID | None:
    try:
        return UUID(cursor) if cursor else None
    except ValueError:
        raise fields.invalid("cursor", f"{fields.shown(cursor)} is not the `next` of a page.") from None


def confine(call: Call, match: Owned) -> None:
    """Holds a filter to what the caller may see."""
    if call.caller.sees is not None:
        if match.owner not in (None, call.caller.sees):
            raise Forbidden("owner: only a key with the role `admin` sees other owners.", field="owner")
        match.owner = call.caller.sees
