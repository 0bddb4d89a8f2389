"""The pages on settings, the HTTP API and moving from cron say what the code does."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
from opentelemetry import environment_variables as api_variables
from opentelemetry.sdk import environment_variables as sdk_variables

from duetime import errors
from duetime._wire import fields
from duetime.client.clients import DEFAULT_URL
from duetime_api.http import reading
from duetime_api.http.problems import MethodNotAllowed
from duetime_api.routes import OPERATIONS
from duetime_api.routing import openapi
from duetime_core.runtime import http_protocol
from duetime_core.settings import PREFIX
from duetime_executor.settings import ExecutorSettings
from tests.release.answers import cut_to
from tests.support.installation import ROOT

SETTINGS, HTTP_API, MIGRATING = (
    (ROOT / f"docs/{page}.md").read_text() for page in ("settings", "http-api", "migrating")
)
VARIABLES = {
    name: (default.strip(" `"), meaning)
    for name, default, meaning in re.findall(r"^\| `([A-Z_]+)` \|(.*?)\|(.*)\|$", SETTINGS, re.M)
}


def source(*folders):
    return "".join(file.read_text() for folder in folders for file in (ROOT / folder).rglob("*.py"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)


def test_every_setting_is_listed_and_nothing_else():
    read = {PREFIX + name.upper() for name in ExecutorSettings.model_fields}
    read |= set(re.findall(r'environ\.get\("(DUETIME_\w+)"', source("shared", "services")))

    assert {name for name in VARIABLES if name.startswith(PREFIX)} == read
    assert VARIABLES["DUETIME_URL"][0] == DEFAULT_URL


@pytest.mark.parametrize("name", ExecutorSettings.model_fields)
def test_a_settings_default_and_choices_are_as_listed(name):
    field, (default, meaning) = ExecutorSettings.model_fields[name], VARIABLES[PREFIX + name.upper()]

    assert field.is_required() == (default == "required")
    if default and not field.is_required():
        assert getattr(ExecutorSettings(database_url="", **{name: default}), name) == field.default
    elif not default:
        assert not field.default
    assert all(f"`{choice}`" in meaning for choice in get_args(field.annotation) if isinstance(choice, str))


def test_the_opentelemetry_variables_are_the_standard_ones_and_cover_those_that_duetime_reads():
    listed = {name for name in VARIABLES if name.startswith("OTEL_")}
    read = re.findall(r'\bvariable\(f?"(.*?)"\)', source("shared/duetime_core/telemetry"))
    standard = {*dir(api_variables), *dir(sdk_variables)}

    assert read
    assert {f"OTEL_{name}".replace("{signal}", "SIGNAL") for name in read} <= listed
    assert {name.replace("SIGNAL", each) for name in listed for each in ("TRACES", "METRICS")} <= standard


def test_every_route_is_listed_with_its_role():
    paths = openapi.document(OPERATIONS)["paths"]
    served = [
        (method.upper(), path, each["x-role"]) for path in paths for method, each in paths[path].items()
    ]

    assert sorted(re.findall(r"^\| `([A-Z]+) (\S+)` \| `(\w+)` \|", HTTP_API, re.M)) == sorted(served)


def test_every_error_code_is_listed():
    rows = re.findall(r"^\| (\d+) \| (.*?) \|", HTTP_API, re.M)
    listed = {code: int(status) for status, codes in rows for code in re.findall(r"\w+", codes)}
    kinds = {errors.DuetimeError, MethodNotAllowed, *errors.DuetimeError.__subclasses__()} - {
        errors.SetupError
    }
    general = {
        kind.code: kind.status
        for kind in kinds
        if kind.__module__.startswith(("duetime.errors", "duetime_api"))
    }
    text = source("services/api", "shared/duetime_core", "shared/duetime/_wire")

    assert general.items() <= listed.items()
    assert set(listed) == {*general, *re.findall(r'\bcode(?:=|: str = )"(\w+)"', text)}


def test_the_limits_are_as_listed():
    text = " ".join(HTTP_API.split())

    assert f"{fields.MAX_BODY >> 20} MiB, a bulk submit {fields.MAX_BATCH:,} items" in text
    assert f"a payload {fields.MAX_PAYLOAD >> 10} KiB" in text
    assert f"{reading.MOST_REQUESTS:,} requests and {reading.MOST_BYTES >> 20} MiB" in text
    assert f"{http_protocol.MOST_AT_ONCE >> 20} MiB at the same moment" in text
    assert f"up to {http_protocol.SMALL_BODY >> 10} KiB" in text


def shell(script, duetime, **settings):
    environment = duetime.environment(**settings) | {"no_proxy": "*"}
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = ["bash", "-e", "-c", script]
    finished = subprocess.run(command, env=environment, cwd=duetime.folder, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


async def test_the_examples_of_http_and_of_moving_from_cron_run_as_printed(alone):
    api = await alone.api(auth="keys")
    lines = shell("echo\n".join(blocks(HTTP_API, "sh")) + "echo; echo $DUETIME_API_KEY", alone, url=api.url)
    *answers, key = lines.splitlines()
    shown = [json.loads(block) for block in blocks(HTTP_API, "json")]
    assert cut_to(shown, [json.loads(answer) for answer in answers]) == shown

    (alone.folder / "web1.crontab").write_text(*blocks(MIGRATING, "crontab"))
    shell("".join(blocks(MIGRATING, "sh")), alone, url=api.url, api_key=key)
    alone.http.headers["authorization"] = f"Bearer {key}"
    moved = [(each["spec"], each["paused"], each["job"]["queue"]) for each in await alone.all("/schedules")]
    assert sorted(moved) == [("*/10 * * * 1-5", False, "web1"), ("30 2 * * *", False, "web1")]
