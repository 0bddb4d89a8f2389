"""Declares routes. One declaration gives a route its auth, its parsing and its place in the OpenAPI document."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from duetime._wire import fields
from duetime.errors import NotFound
from duetime_api.access.auth import Caller
from duetime_api.backend import Backend
from duetime_core.owners.api_keys import Role


@dataclass(slots=True)
class Call:
    """One request, from a caller who may make it."""

    backend: Backend
    caller: Caller
    path: dict[str, str]
    headers: dict[bytes, bytes]
    body: bytes = b""

    def id(self) -> UUID:
        try:
            return UUID(self.path["id"])
        except ValueError:
            raise NotFound(
                f"{fields.shown(self.path['id'])} is not an id. Ids are UUIDs.", field="id"
            ) from None


class Answer(NamedTuple):
    """For a handler that has more to say than a body with status 200."""

    status: int
    body: Any
    headers: Mapping[str, str] = {}


Elsewhere = Callable[[Call], Awaitable[str | None]]
"""For a request that was not found or does not fit: the path to which it really belongs, if there is one."""

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    tag: str
    role: Role
    """The least that a caller needs."""
    answers: Mapping[int, Any]
    handler: Callable[..., Awaitable[Any]]
    body: type[Any] | None
    query: type[Any] | None
    elsewhere: Elsewhere | None


class Routes:
    """A handler takes the call, and then `body` and `query` if it has parameters of those names.

    Their annotations are the structs that the request is read into. The docstring goes into the OpenAPI
    document. Paths are tried in the order of their declaration.
    """

    def __init__(self, tag: str) -> None:
        self._tag = tag
        self.operations: list[Operation] = []

    def add(
        self, route: str, role: Role, answers: Mapping[int, Any], elsewhere: Elsewhere | None = None
    ) -> Callable[[Handler], Handler]:
        method, path = route.split()

        def register(handler: Handler) -> Handler:
            body, query = handler.__annotations__.get("body"), handler.__annotations__.get("query")
            self.operations.append(
                Operation(method, path, self._tag, role, answers, handler, body, query, elsewhere)
            )
            return handler

        return register
