"""`duetime dev`, as real processes."""

import json
import shutil
import signal
import socket
import subprocess

import psutil
import pytest

from tests.support.dev import CHECKOUT, Dev, survivors
from tests.support.waiting import until


def failure(dev):
    assert dev.process.wait(60) != 0
    assert "Traceback" not in dev.output
    return dev.output


def test_runs_jobs_keeps_them_and_leaves_no_process_however_it_ends(tmp_path):
    shutil.copy(CHECKOUT / "examples/hello.py", tmp_path)
    with Dev(tmp_path, "hello:app") as dev:
        settings = dev.ready()
        assert settings["DUETIME_URL"] == dev.url
        assert "DUETIME_KAFKA_BOOTSTRAP_SERVERS" not in settings
        greeting = dev.submit(type="greet", payload="world")
        assert dev.result(greeting) == "Greeted world on attempt 1."

        with Dev(tmp_path) as second:
            assert f"in use by process {dev.process.pid}" in failure(second)
        assert dev.env_file.exists()

        family = dev.family()
        dev.process.kill()
        dev.process.wait()

    # At once, while the old servers are still ending, and from a shell that has loaded the old settings.
    with Dev(tmp_path, port=dev.port, env=settings) as dev:
        assert dev.ready() == settings
        until(lambda: not survivors(family))
        assert dev.job(greeting)["status"] == "done"

        [executor] = [
            each for each in psutil.Process(dev.process.pid).children() if "executor" in each.cmdline()
        ]
        executor.kill()
        assert dev.echo("again") == "again"

        family = dev.family()
        dev.process.terminate()
        assert dev.process.wait(60) == 0
        assert survivors(family) == []
        assert not dev.env_file.exists()


def test_uses_the_servers_that_it_is_given(tmp_path, new_database, kafka):
    given = {
        "DUETIME_DATABASE_URL": new_database(migrated=False),
        "DUETIME_KAFKA_BOOTSTRAP_SERVERS": kafka.bootstrap_servers,
    }
    with Dev(tmp_path, "--kafka", env=given | {"DUETIME_KAFKA_TOPIC_PREFIX": "dev-test"}) as dev:
        assert dev.ready().items() >= given.items()
        assert not {"java", "postgres"} & {each.name() for each in dev.family()}
        assert dev.echo({"a": 1}) == {"a": 1}


def test_no_services_leaves_a_migrated_database_that_psql_can_join(tmp_path, postgres):
    with Dev(tmp_path, "--no-services") as dev:
        url = dev.ready()["DUETIME_DATABASE_URL"]
        assert dev.env_file.stat().st_mode & 0o777 == 0o600
        assert "duetime" in subprocess.check_output(
            [postgres.binaries / "psql", "-XAtc", r"\dn", url], text=True
        )
        assert {each.name() for each in psutil.Process(dev.process.pid).children()} == {"postgres", "sh"}
        dev.process.send_signal(signal.SIGINT)
        assert dev.process.wait(60) == 0


def test_an_app_that_cannot_load_stops_everything(tmp_path, database_url):
    with Dev(tmp_path, "nowhere:app", env={"DUETIME_DATABASE_URL": database_url}) as dev:
        assert "Cannot import 'nowhere'" in failure(dev)
    assert not dev.env_file.exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", dev.port))


def test_a_taken_port_is_named_before_anything_starts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, Dev(tmp_path, port=taken.getsockname()[1]) as dev:
        [line] = failure(dev).splitlines()
    assert f"port {dev.port}" in line
    assert "--port" in line


@pytest.mark.long
def test_starts_its_own_kafka_again_after_a_crash_and_its_curl_line_runs_a_job(tmp_path):
    with Dev(tmp_path, "--kafka") as dev:
        settings = dev.ready()
        assert dev.echo(1) == 1
        family = dev.family()
        assert "java" in {each.name() for each in family}
        dev.process.kill()
    until(lambda: not survivors(family))

    with Dev(tmp_path, "--kafka", port=dev.port) as dev:
        assert dev.ready() == settings
        [line] = [line.partition(":")[2] for line in dev.output.splitlines() if "Run a job:" in line]
        assert dev.result(json.loads(subprocess.check_output(line, shell=True))["id"]) == "hello"
        family = dev.family()
    assert survivors(family) == []
