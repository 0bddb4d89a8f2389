"""Short drills: one that must pass, and three that must not."""

import logging

import pytest

from tests.drill import protections
from tests.drill.protections import PROTECTIONS
from tests.drill.report import Report
from tests.drill.run import Plan, run

SHORT = [
    "api-killed",
    "dispatcher-killed",
    "dispatcher-frozen",
    "executor-frozen",
    "commit-answers-lost",
    "postgres-crashed",
    "handler-unstorable",
    "kafka-garbage",
]


@pytest.mark.timeout(400)
async def test_a_short_drill_breaks_no_promise(tmp_path, caplog):
    caplog.set_level(logging.CRITICAL, "aiokafka")
    await run(Plan(seed=7, names=SHORT, brokers=1), tmp_path)

    report = Report(tmp_path)
    print(report.markdown())
    assert report.problems == []
    assert set(report.faults) == set(SHORT)
    assert all(report.faults[name][0][1].alone for name in ("dispatcher-killed", "kafka-garbage"))
    assert report.jobs > 500
    assert report.slots > 100
    assert report.counts["repeated"] > 0


@pytest.mark.parametrize("name", PROTECTIONS)
def test_the_cuts_that_remove_a_protection_still_apply(tmp_path, name):
    protections.without(name, tmp_path)

    for file, _, _ in PROTECTIONS[name].cuts:
        assert (tmp_path / file).read_text() != (protections.ROOT / file).read_text()


@pytest.mark.long
@pytest.mark.timeout(400)
@pytest.mark.parametrize("name", PROTECTIONS)
async def test_the_checker_reports_the_breach_when_a_protection_is_removed(tmp_path, name):
    protection, source = PROTECTIONS[name], protections.without(name, tmp_path / "source")

    await run(
        Plan(seed=7, names=protection.faults, each=2, brokers=0, patience=15), tmp_path / "drill", source
    )

    report = Report(tmp_path / "drill")
    print(report.markdown())
    assert protection.breaches & set(report.counts)
    assert report.problems
