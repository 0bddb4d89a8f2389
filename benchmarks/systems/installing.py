"""Installs the peers by name into the user's cache, apart from the project's own environment."""

import hashlib
import platform
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from benchmarks.harness.paths import ROOT
from duetime.errors import SetupError
from duetime_cli.local.fetch import fetch_from_conda, fetch_once

CELERY = "5.7.0"
DBOS = "3.9.0"
GRAPHILE_WORKER = "0.18.0"
LEAST_NODE = (22, 18)
PGQUEUER = "1.6.0"
REDIS = "8.8.0"
RIVER_DRIVER = ROOT / "benchmarks" / "drivers" / "river_peer"


def python_with(name: str, title: str, *arguments: str | Path) -> Path:
    """The Python of an environment of its own, filled by `uv pip install` with these arguments."""

    def install(folder: Path) -> None:
        output_of(sys.executable, "-m", "venv", "--without-pip", folder)
        uv = sys.executable, "-m", "uv", "pip", "install", "--compile-bytecode"
        output_of(*uv, "--python", folder / "bin" / "python", *arguments)

    return fetch_once(f"bench-{name}-python-{platform.python_version()}", title, install) / "bin" / "python"


def celery() -> Path:
    return python_with(f"celery-{CELERY}", f"Celery {CELERY}", f"celery[redis]=={CELERY}")


def dbos() -> Path:
    return python_with(f"dbos-{DBOS}", f"DBOS {DBOS}", f"dbos=={DBOS}")


def pgqueuer() -> Path:
    packages = f"pgqueuer[asyncpg]=={PGQUEUER}", "msgspec", "uvloop"
    return python_with(f"pgqueuer-{PGQUEUER}", f"PgQueuer {PGQUEUER}", *packages)


def redis() -> Path:
    folder = fetch_from_conda(f"redis-{REDIS}", f"Redis {REDIS}", [f"redis-server =={REDIS}"])
    return folder / "bin" / "redis-server"


def river() -> Path:
    """The driver, built once for each state of its source. Its `go.mod` and `go.sum` pin River."""

    def build(folder: Path) -> None:
        if not (go := shutil.which("go")):
            raise SetupError(
                "River is built with Go 1.26 or newer, and `go` is not on the PATH. "
                "Install it, or choose other systems with -s."
            )
        output_of(go, "build", "-C", RIVER_DRIVER, "-buildvcs=false", "-o", folder / "river_peer")

    source = b"".join((RIVER_DRIVER / name).read_bytes() for name in ("main.go", "go.mod", "go.sum"))
    name = f"bench-river-{hashlib.sha256(source).hexdigest()[:12]}"
    return fetch_once(name, f"River {river_version()}", build) / "river_peer"


def river_version() -> str:
    words = (RIVER_DRIVER / "go.mod").read_text().split()
    return words[words.index("github.com/riverqueue/river") + 1].removeprefix("v")


def graphile_modules() -> Path:
    def install(folder: Path) -> None:
        npm = node().with_name("npm")
        output_of(node(), npm, "install", "--prefix", folder, f"graphile-worker@{GRAPHILE_WORKER}")

    title = f"Graphile Worker {GRAPHILE_WORKER}"
    return fetch_once(f"bench-graphile-{GRAPHILE_WORKER}", title, install) / "node_modules"


@cache
def node() -> Path:
    """The machine's Node.js if Graphile Worker supports it, or else conda-forge's."""
    if (found := shutil.which("node")) and node_version(Path(found)) >= LEAST_NODE:
        return Path(found)
    major, minor = LEAST_NODE
    spec = f"nodejs >={major}.{minor},<{major + 1}"
    return fetch_from_conda(f"nodejs-{major}", f"Node.js {major}.{minor}", [spec]) / "bin" / "node"


def node_version(program: Path) -> tuple[int, ...]:
    return tuple(map(int, output_of(program, "--print", "process.versions.node").split(".")))


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SetupError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()
