"""Runs `duetime` in this process, which saves a second for each command."""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from duetime_cli.main import main


class Stream(io.TextIOWrapper):
    def __init__(self, data=b"", terminal=False):
        super().__init__(io.BytesIO(data), encoding="utf-8", write_through=True)
        self.terminal = terminal

    def isatty(self):
        return self.terminal


class Ran(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments, code=0, stdin="", typed=None, columns=None, **environment):
    """`typed` is entered at a terminal. With `columns`, standard output is a terminal that wide."""
    out, err = Stream(terminal=bool(columns)), Stream()
    environment |= {"COLUMNS": str(columns), "TERM": "xterm", "NO_COLOR": "1"} if columns else {}
    with (
        patch.object(sys, "argv", ["duetime", *map(str, arguments)]),
        patch.object(sys, "stdin", Stream((typed or stdin).encode(), terminal=typed is not None)),
        patch.dict(os.environ, environment),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as exit:
            exit_code = exit.code or 0
    ran = Ran(out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
    assert exit_code == code, ran
    return ran
