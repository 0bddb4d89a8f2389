"""Reads a file that a command was given, within a limit, and reports what is wrong in it by line."""

import codecs
import re
from pathlib import Path

import click

from duetime.errors import Invalid, TooLarge

MAX_PROBLEMS = 20

FILE = click.Path(dir_okay=False, allow_dash=True, readable=False)

_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
)


def read_bytes(path: str, limit: int) -> bytes:
    """`-` is standard input."""
    try:
        with click.open_file(path, "rb") as file:
            known_size = 0 if path == "-" else Path(path).stat().st_size
            if known_size <= limit and len(data := file.read(limit + 1)) <= limit:
                return bytes(data)
    except OSError as error:
        raise Invalid(f"Cannot read {name(path)}: {error.strerror}.") from None
    size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
    raise TooLarge(f"{name(path)} is over the limit of {size}. Check that it is the right file, or split it.")


def read_text(path: str, limit: int) -> str:
    """With no byte-order marks, and `\\n` for every line ending."""
    data = read_bytes(path, limit)
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "UTF-8")
    if encoding == "UTF-8" and b"\0" in data[:4]:
        raise Invalid(f"{name(path)} is binary, or UTF-16 with no byte-order mark. Save it as UTF-8.")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = f"the byte 0x{data[error.start]:02x} is not {encoding}. Save the file as UTF-8."
        raise refusal(path, [(line, problem)]) from None
    if text.lstrip("\ufeff").startswith("```"):
        raise refusal(path, [(1, "this is a Markdown fence. Remove it, and the one at the end.")])
    # Files joined with `cat` carry byte-order marks in the middle.
    return re.sub(r"\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n").lstrip("\ufeff")


def name(path: str) -> str:
    return "standard input" if path == "-" else click.format_filename(path)


def refusal(path: str, problems: list[tuple[int, str]]) -> Invalid:
    """One error for all of a file's problems, each with its line."""
    lines = [f"line {line}: {problem}" for line, problem in problems[:MAX_PROBLEMS]]
    if len(problems) == 1:
        return Invalid(f"{name(path)}, {lines[0]}")
    more = ["There may be more."] if len(problems) >= MAX_PROBLEMS else []
    return Invalid("\n  ".join([f"{name(path)} has several problems:", *lines, *more]))
