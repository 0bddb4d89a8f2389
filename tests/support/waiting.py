"""Waiting on a condition, with a deadline."""

import asyncio
import inspect
import textwrap
import time


async def eventually(condition, timeout=30, *, interval=0.02):
    """Calls `condition`, plain or async, until it gives something true, and returns that.

    A failed `assert` inside it counts as "not yet", and is shown if time runs out.
    """
    __tracebackhide__ = True
    last = "no answer"
    try:
        async with asyncio.timeout(timeout) as deadline:
            while True:
                try:
                    value = condition()
                    last = await value if inspect.isawaitable(value) else value
                    if last:
                        return last
                except AssertionError as failure:
                    last = failure
                await asyncio.sleep(interval)
    except TimeoutError:
        if not deadline.expired():
            raise
    raise _gave_up(condition, timeout, last)


def until(condition, timeout=30, *, interval=0.02):
    """`eventually` for tests with no event loop."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = condition()
            if inspect.isawaitable(last):
                raise TypeError("the condition is async: use `await eventually(...)`")
            if last:
                return last
        except AssertionError as failure:
            last = failure
        if time.monotonic() > deadline:
            raise _gave_up(condition, timeout, last)
        time.sleep(interval)


def _gave_up(condition, timeout, last):
    try:
        source = textwrap.dedent(inspect.getsource(condition)).strip()
    except (OSError, TypeError):
        source = repr(condition)
    seen = f"failed: {last}" if isinstance(last, AssertionError) else f"gave {last!r}"
    return AssertionError(f"Not true within {timeout:g} s:\n{source}\nIts last call {seen}")
