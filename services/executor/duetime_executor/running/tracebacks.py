"""Formats a traceback as the standard library does, and remembers the text of each stack.

Python reads and parses the source of every frame that it shows, which costs several times what a short job does.
Failures come in floods from the same few places, and only their messages differ.
"""

import contextlib
from traceback import StackSummary, TracebackException, extract_tb
from types import CodeType, TracebackType

_MOST_STACKS = 256
_LONGEST_KEPT = 32_000
_SPECIAL = (BaseExceptionGroup, SyntaxError, NameError, AttributeError, ImportError)
"""Python shows more of these than their message, such as a name that may have been meant."""


class _Formatted(StackSummary):
    def __init__(self, frames: TracebackType | None, codes: list[CodeType]) -> None:
        super().__init__(stack := extract_tb(frames))
        self.text = "".join(stack.format())
        self._codes = codes  # While they live, no other code can have the ids in this stack's key.

    def format(self, **_: object) -> list[str]:
        return [self.text]


_stacks: dict[tuple[int | None, ...], _Formatted] = {}


def format_exception(error: BaseException, frames: TracebackType) -> str:
    if not (
        isinstance(error, _SPECIAL)
        or error.__cause__ is not None
        or error.__context__ is not None
        or hasattr(error, "__notes__")
    ):
        with contextlib.suppress(Exception):  # The general way has words for a `__str__` that fails.
            return f"Traceback (most recent call last):\n{_stack_of(frames).text}{_last_line(error)}\n"
    whole = TracebackException(type(error), error, frames, limit=0, compact=True)
    parts: list[tuple[TracebackException, BaseException, TracebackType | None]] = [(whole, error, frames)]
    while parts:
        part, error, its_frames = parts.pop()
        part.stack = _stack_of(its_frames)
        inner = [(part.__cause__, error.__cause__), (part.__context__, error.__context__)]
        if part.exceptions and isinstance(error, BaseExceptionGroup):
            inner += zip(part.exceptions, error.exceptions, strict=True)
        for shown, raised in inner:
            if shown is not None and raised is not None:
                parts.append((shown, raised, raised.__traceback__))
    return "".join(whole.format())


def _last_line(error: BaseException) -> str:
    kind, message = type(error), str(error)
    name = kind.__qualname__
    if kind.__module__ not in ("builtins", "__main__"):
        name = f"{kind.__module__}.{name}"
    return f"{name}: {message}" if message else name


def _stack_of(frames: TracebackType | None) -> _Formatted:
    codes: list[CodeType] = []
    places: list[int | None] = []
    frame = frames
    while frame:
        codes.append(code := frame.tb_frame.f_code)
        places += id(code), frame.tb_lasti, frame.tb_lineno
        frame = frame.tb_next
    if (stack := _stacks.get(key := tuple(places))) is None:
        stack = _Formatted(frames, codes)
        if len(stack.text) <= _LONGEST_KEPT:
            if len(_stacks) >= _MOST_STACKS:
                del _stacks[next(iter(_stacks))]
            _stacks[key] = stack
    return stack
