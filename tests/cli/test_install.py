"""Duetime works away from its checkout, and for an ordinary user."""

import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from duetime_cli.local.account import hand_over, unprivileged
from tests.support.dev import CHECKOUT, Dev

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def wheel(folder):
    uv("build", "--out-dir", folder, CHECKOUT)  # By way of the source distribution, which is so tried too.
    [built] = folder.glob("*.whl")
    return built.as_uri()


def git_url(folder):
    """Of the files as they are now, committed or not."""
    for name in ("shared", "services"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Test"]):
        subprocess.run([*git, *step], check=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_a_job(source, tmp_path):
    venv = tmp_path / "venv"
    requirement = f"duetime[local] @ {source(tmp_path / 'source')}"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "--constraint", CHECKOUT / "requirements.txt", requirement)
    with Dev(tmp_path, program=[venv / "bin/duetime"], env={"PYTHONPATH": ""}) as dev:
        dev.ready()
        assert dev.echo("installed") == "installed"


def test_an_ordinary_user_runs_a_job(tmp_path):
    """When root runs the tests, it gives up being root for this one, as it does for Postgres."""
    home = tmp_path / "home"
    home.mkdir(mode=0o700)
    hand_over(home)
    program = [*unprivileged(Path(sys.executable), home), sys.executable, "-m", "duetime_cli"]
    with Dev(home, program=program) as dev:
        dev.ready()
        assert psutil.Process(dev.process.pid).uids().effective != 0
        assert dev.echo("ordinary") == "ordinary"
