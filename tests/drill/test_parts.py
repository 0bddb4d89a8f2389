"""A drill in parts gives one report, which fails if any part does or is missing."""

import json
import subprocess
import sys

import pytest

from tests.drill import parts
from tests.drill.nodes import ROOT
from tests.drill.records import Goal
from tests.drill.run import Plan
from tests.drill.test_checker import SUBMITTED, call, done
from tests.drill.test_delays import KAFKA_DOWN, logged

KEPT, LATE = ([*done(), *call(started, 15), KAFKA_DOWN] for started in (12, 14))


def saved(folder, *histories):
    (folder / "drill.json").write_text(json.dumps({"setup": "The setup.", "parts": 2}))
    for number, history in enumerate(histories, 1):
        (part := folder / f"part-{number}").mkdir()
        (logged(part, history) / "took.txt").write_text(f"{number} minutes")
    return folder


@pytest.mark.parametrize(
    ("histories", "has_failed", "said"),
    [
        ([KEPT, KEPT], False, "It ran for 1 minutes, and then 2 minutes.\n\n2 jobs, "),
        ([LATE, KEPT], True, "promise 6 allows: **1**"),
        ([SUBMITTED, KEPT], True, "harm by one job to another: **1**"),
        ([KEPT], True, "fell short:** 1 of 2 parts."),
        ([KEPT, [*KEPT, Goal(5, 0, 0, [])]], True, "fell short:** 1 of 5 jobs in part 2."),
    ],
)
def test_the_parts_add_up(tmp_path, histories, has_failed, said):
    whole = parts.Whole(saved(tmp_path, *histories))

    for part in parts.finished(tmp_path):
        whole.add(part)

    assert whole.has_failed == has_failed
    assert said in whole.summary()
    assert whole.markdown().count("| Fault ") == len(histories)


def test_the_parts_share_the_plan_and_each_is_saved_before_the_next_begins(tmp_path, monkeypatch):
    begun = []

    async def run(plan, folder, source):
        begun.append(
            (plan.databases, plan.jobs, plan.faults, round(plan.minutes), len(parts.finished(tmp_path)))
        )
        assert ("kafka-broker-lost" in plan.names) == (plan.brokers == 3) == (plan.databases == 1)
        folder.mkdir()

    monkeypatch.setattr(parts, "run", run)

    list(parts.run_each(Plan(seed=1, jobs=2000, faults=101, minutes=100), [(1, 3), (2, 1)], tmp_path, ""))

    assert begun == [(1, 1000, 51, 50, 0), (2, 1000, 51, 100, 1)]


@pytest.mark.parametrize(("second", "status"), [(KEPT, 0), (LATE, 1)])
def test_a_missed_promise_fails_the_command(tmp_path, second, status):
    command = [sys.executable, "-m", "tests.drill", "--check", "--out", saved(tmp_path, KEPT, second)]

    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert (checked.returncode, checked.stderr) == (status, "")
    assert "### Part 2" in (tmp_path / "report.md").read_text()
