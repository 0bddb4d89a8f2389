"""A remembered stack must read exactly as Python would format it anew."""

import json
import linecache
import traceback

import pytest

from duetime_executor.running import tracebacks


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError

    class Nested(Exception):
        def __bool__(self):
            return False


def throw(error, cause=None):
    raise error from cause


def caught(function, *arguments):
    try:
        function(*arguments)
    except BaseException as error:
        return error
    raise AssertionError("It did not raise.")


def while_handling(number):
    try:
        json.loads("x" * number)
    except ValueError:
        return {}[number]


def hiding_its_context(number):
    try:
        int(f"x{number}")
    except ValueError:
        throw(KeyError(number))


def with_a_note(number):
    error = ValueError("Bad")
    error.add_note(f"Row {number}")
    throw(error)


def in_a_circle(number):
    first = caught(throw, ValueError(number))
    throw(first, caught(throw, KeyError(number), first))


def recurse(depth):
    return recurse(depth - 1) if depth else 1 / depth


FAILURES = {
    "a message": lambda n: throw(ValueError(f"Order {n}\nhas no address é")),
    "no message": lambda n: throw(ValueError()),
    "a library's class": lambda n: json.loads(" " * n),
    "a nested class": lambda n: throw(Unprintable.Nested(n)),
    "unprintable": lambda n: throw(Unprintable()),
    "two places in a line": lambda n: 1 / (n - 1) + 1 / (n - 2) + 1 / (n - 3),
    "a cause": lambda n: throw(ValueError(n), caught(recurse, n)),
    "a cause that was never raised": lambda n: throw(ValueError(n), KeyError(n)),
    "a context": while_handling,
    "a hidden context": hiding_its_context,
    "a circle": in_a_circle,
    "a note": with_a_note,
    "recursion": lambda n: recurse(10 * n),
    "syntax": lambda n: compile(f"{n} +", "sums.py", "eval"),
    "a misspelt attribute": lambda n: n.reel,
    "groups": lambda n: throw(
        ExceptionGroup("All", [caught(while_handling, n), ExceptionGroup("Some", [caught(recurse, n)])])
    ),
}


@pytest.mark.parametrize("fail", FAILURES.values(), ids=FAILURES)
def test_it_gives_pythons_own_text_each_time(fail):
    for number in (1, 2, 3, 1):
        error = caught(fail, number)

        text = tracebacks.format_exception(error, error.__traceback__)

        assert text == "".join(traceback.format_exception(error))


def test_the_same_code_in_another_file_is_another_stack_and_few_are_kept():
    for number in range(300):
        error = caught(exec, compile("1 / 0", f"file_{number}.py", "exec"))

        assert f"file_{number}.py" in tracebacks.format_exception(error, error.__traceback__)
    assert len(tracebacks._stacks) == 256


def test_the_source_is_read_only_for_the_first_failure_in_a_place(monkeypatch):
    first, second = (caught(throw, ValueError(number)) for number in (1, 2))
    tracebacks.format_exception(first, first.__traceback__)
    monkeypatch.setattr(linecache, "getline", lambda *_: "read again")

    text = tracebacks.format_exception(second, second.__traceback__)

    assert "raise error from cause" in text
    assert text.endswith("ValueError: 2\n")
