"""Duetime as it was at a git revision, with the dependencies that it had locked, run by this checkout's harness."""

import shutil
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.harness.paths import ROOT
from benchmarks.systems.duetime import Duetime
from benchmarks.systems.installing import output_of, python_with

GIT = ("git", "-C", ROOT)


def at_revision(revision: str) -> type[Duetime]:
    """The system's name is the commit's short hash."""
    commit = output_of(
        *GIT, "rev-parse", "--short=7", "--verify", "--end-of-options", f"{revision}^{{commit}}"
    )

    class Revision(Duetime):
        name = title = commit

        @classmethod
        def install(cls) -> dict[str, str]:
            _python(commit)
            return {"the checkout": output_of(*GIT, "describe", "--always", "--dirty", "--exclude=*")}

        def python(self) -> Path:
            return _python(commit)

    return Revision


@cache
def _python(commit: str) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        archive, source = Path(folder, "source.tar"), Path(folder, "source")
        output_of(*GIT, "archive", "--output", archive, commit)
        shutil.unpack_archive(archive, source)
        locked = source / "requirements.txt"
        return python_with(f"duetime-{commit}", f"Duetime at {commit}", "--requirement", locked, source)
