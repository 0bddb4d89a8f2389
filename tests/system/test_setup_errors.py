"""A service that cannot start says why in one line."""

import socket
import subprocess
import sys

import pytest

from tests.support.installation import ROOT


def complaint(alone, *arguments, **settings):
    command = [sys.executable, "-m", "duetime_cli", *arguments]
    result = subprocess.run(
        command, env=alone.environment(**settings), cwd=ROOT, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1, result.stderr
    [line] = result.stderr.splitlines()
    assert "hunter2" not in line
    return line


@pytest.mark.parametrize("command", ["api", "dispatcher", "executor", "migrate"])
async def test_an_unreachable_database_is_named_without_its_password(alone, command):
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        address = f"127.0.0.1:{placeholder.getsockname()[1]}"

    line = complaint(alone, command, database_url=f"postgresql://me:hunter2@{address}/jobs")

    assert f"{address}/jobs is unavailable" in line


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"database_url": ""}, "DUETIME_DATABASE_URL is not set"),
        ({"database_url": "mysql://me:hunter2@127.0.0.1/jobs"}, "is not a Postgres URL"),
        ({"database_url": "postgresql://me:hunter2/x@127.0.0.1/jobs"}, "Percent-encode"),
        ({"lease": "soon"}, "DUETIME_LEASE is wrong"),
        ({"auth": "none"}, "'keys' or 'off'"),
        ({"kafka_bootstrap_servers": "kafka://127.0.0.1"}, "`host:port`"),
        ({"kafka_security_protocol": "sasl_ssl", "kafka_password": "hunter2"}, "DUETIME_KAFKA_USERNAME"),
    ],
)
async def test_a_wrong_setting_is_named(alone, settings, says):
    assert says in complaint(alone, "dispatcher", **settings)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["no_such_module:app"], "No module named 'no_such_module'"),
        (["tests.support.handlers:ap"], "Try tests.support.handlers:app"),
        (["--urgency", "urgent"], "--urgency: 'urgent'"),
    ],
)
async def test_a_wrong_argument_is_named(alone, arguments, says):
    assert says in complaint(alone, "executor", *arguments)


async def test_a_port_that_is_taken_is_named(alone):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in complaint(alone, "api", "--port", str(taken.getsockname()[1]))
