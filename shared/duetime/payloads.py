"""Reads a stored payload as the type that its handler's `Job[Model]` asks for."""

import inspect
import json
import typing
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import msgspec

from duetime.errors import Invalid
from duetime.job import Job, PermanentError

_MOST_REASONS = 5


def decoder(job_type: str, handler: Callable[..., Any]) -> Callable[[str], Any]:
    """The function that it gives raises `PermanentError` if a payload does not fit."""
    model = _model(job_type, handler)
    validate = _read_any if model is Any else _validator(model)
    wanted = "readable" if model is Any else f"a valid {model.__name__ if isinstance(model, type) else model}"

    def decode(payload: str) -> Any:
        try:
            return validate(payload)
        except ValueError as error:
            raise PermanentError(f"The payload is not {wanted}: {_reasons(error)}") from None

    return decode


def _read_any(payload: str) -> Any:
    try:
        return msgspec.json.decode(payload)
    except msgspec.DecodeError:  # Such as 1e999, which is JSON and no float.
        return json.loads(payload)


def _validator(model: Any) -> Callable[[str], Any]:
    if not (isinstance(model, type) and issubclass(model, msgspec.Struct)):
        import pydantic  # Not before it is needed: producers import this module too.

        try:
            return pydantic.TypeAdapter(model).validate_json
        except pydantic.PydanticUserError:  # A typing.TypedDict on Python 3.11, or structs in a list.
            pass
    return msgspec.json.Decoder(model).decode


def _reasons(error: ValueError) -> str:
    """On one line, by which dead jobs are grouped, and so without the values that pydantic would quote."""
    if not hasattr(error, "error_count") or not hasattr(error, "errors"):
        return str(error)
    problems = error.errors()[:_MOST_REASONS]
    return "; ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}".removeprefix(": ") for one in problems)


def _model(job_type: str, handler: Callable[..., Any]) -> Any:
    written = next(iter(inspect.signature(handler).parameters.values())).annotation
    try:
        # Only this one annotation: the others may name what is imported for type checkers alone.
        holder = SimpleNamespace(__annotations__={"job": written})
        annotation = typing.get_type_hints(holder, {"Job": Job} | _globals(handler), include_extras=True)[
            "job"
        ]
    except NameError as error:
        if isinstance(written, str) and "[" not in written:
            return Any
        raise Invalid(
            f"The handler for {job_type!r} takes {written}, but {error} in its module. "
            "Define or import it at the top level, and not only for type checkers."
        ) from None
    if typing.get_origin(annotation) is typing.Annotated:
        annotation = typing.get_args(annotation)[0]
    annotation = getattr(annotation, "__value__", annotation)  # Of a `type` statement.
    return typing.get_args(annotation)[0] if typing.get_origin(annotation) is Job else Any


def _globals(handler: Any) -> dict[str, Any]:
    handler = inspect.unwrap(handler)
    if isinstance(handler, partial):
        return _globals(handler.func)
    return getattr(handler if inspect.isroutine(handler) else type(handler).__call__, "__globals__", {})
