"""Installs the peers by name, apart from the project's own environment."""

import json
import platform
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from benchmarks.harness.paths import ROOT, WORK
from duetime.errors import SetupError
from duetime_cli.local.fetch import fetch_from_conda

GRAPHILE_WORKER = "0.18.0"
LEAST_NODE = (22, 18)
PGQUEUER = "1.6.0"

GRAPHILE_FOLDER = WORK / "graphile"
GRAPHILE_DRIVER = GRAPHILE_FOLDER / "graphile_peer.mjs"
PGQUEUER_PYTHON = WORK / "pgqueuer" / "bin" / "python"


def install_graphile() -> dict[str, str]:
    manifest = GRAPHILE_FOLDER / "node_modules" / "graphile-worker" / "package.json"
    if not manifest.exists() or json.loads(manifest.read_text())["version"] != GRAPHILE_WORKER:
        print(f"Installing Graphile Worker {GRAPHILE_WORKER}", flush=True)
        GRAPHILE_FOLDER.mkdir(parents=True, exist_ok=True)
        npm = node().with_name("npm")
        _run(node(), npm, "install", "--prefix", GRAPHILE_FOLDER, f"graphile-worker@{GRAPHILE_WORKER}")
    # Node looks for a script's imports beside the script.
    shutil.copyfile(ROOT / "benchmarks" / "drivers" / GRAPHILE_DRIVER.name, GRAPHILE_DRIVER)
    return {"Graphile Worker": GRAPHILE_WORKER, "Node.js": ".".join(map(str, _version(node())))}


def install_pgqueuer() -> dict[str, str]:
    environment = PGQUEUER_PYTHON.parents[1]
    installed = environment / f"installed-{PGQUEUER}-{platform.python_version()}"
    if not installed.exists():
        print(f"Installing PgQueuer {PGQUEUER}", flush=True)
        _run(sys.executable, "-m", "venv", "--clear", "--without-pip", environment)
        packages = f"pgqueuer[asyncpg]=={PGQUEUER}", "msgspec", "uvloop"
        _run(sys.executable, "-m", "uv", "pip", "install", "--python", PGQUEUER_PYTHON, *packages)
        installed.touch()
    return {"PgQueuer": PGQUEUER}


@cache
def node() -> Path:
    """The machine's Node.js if Graphile Worker supports it, or else conda-forge's."""
    if (found := shutil.which("node")) and _version(Path(found)) >= LEAST_NODE:
        return Path(found)
    major, minor = LEAST_NODE
    spec = f"nodejs >={major}.{minor},<{major + 1}"
    return fetch_from_conda(f"nodejs-{major}", f"Node.js {major}.{minor}", [spec]) / "bin" / "node"


def _version(program: Path) -> tuple[int, ...]:
    return tuple(map(int, _run(program, "--print", "process.versions.node").split(".")))


def _run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SetupError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()
