"""Short drills: one that must pass, one with bad jobs that must too, and three that must not."""

import logging

import pytest

from tests.drill import protections
from tests.drill.faults import CATALOGUE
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
# In each drill, no cut can cause a breach that is asked of another.
REMOVED_TOGETHER = [
    ["fence", "rate", "permit-return", "then", "due-time", "cancel"],
    ["self-stop", "blame", "last-payload", "then-result", "then-once", "completion", "backfill-missing"],
    ["slot-lock", "concurrency", "sequence", "interrupt", "batch-wait", "backfill-concurrency", "storing"],
]


@pytest.mark.long
@pytest.mark.timeout(400)
async def test_a_short_drill_breaks_no_promise(tmp_path, caplog):
    caplog.set_level(logging.CRITICAL, "aiokafka")
    await run(Plan(seed=7, names=SHORT, brokers=1), tmp_path)

    report = Report(tmp_path)
    print(report.markdown())
    assert report.problems == []
    assert set(report.faults) == set(SHORT)
    assert all(measured.alone for [(_, measured)] in report.faults.values())
    assert report.jobs > 500
    assert report.slots > 100
    assert report.evidence.interrupts
    assert {follows.in_batch for follows in report.evidence.follows} == {False, True}
    assert len({each.id for each in report.evidence.debounced}) < len(report.evidence.debounced)
    assert len(report.evidence.counted) > 20
    assert report.evidence.backfills
    assert {barred.by for barred in report.evidence.barred} == {"a dead head", "a hold", "a paused group"}
    assert report.counts["repeated"] > 0


@pytest.mark.parametrize("name", PROTECTIONS)
def test_the_cuts_that_remove_a_protection_still_apply(tmp_path, name):
    protections.without([name], tmp_path)

    for file, _, _ in PROTECTIONS[name].cuts:
        assert (tmp_path / file).read_text() != (protections.ROOT / file).read_text()


def test_every_protection_is_removed_in_some_drill():
    assert sorted(name for names in REMOVED_TOGETHER for name in names) == sorted(PROTECTIONS)


@pytest.mark.long
@pytest.mark.timeout(400)
async def test_a_failover_of_one_database_of_two_behind_pgbouncer_breaks_no_promise(tmp_path):
    await run(
        Plan(seed=7, names=["postgres-failover"], rate=20, brokers=0, pgbouncer=True, databases=2), tmp_path
    )

    report = Report(tmp_path)
    print(report.markdown())
    assert report.problems == []
    assert set(report.faults) == {"postgres-failover"}
    assert report.jobs > 50
    assert report.faults["postgres-failover"][0][1].databases == {0, 1}
    assert report.evidence.resent


@pytest.mark.long
@pytest.mark.timeout(400)
async def test_bad_jobs_harm_no_other(tmp_path):
    names = [name for name in CATALOGUE if name.startswith("bad-job")]
    await run(Plan(seed=7, names=names, rate=20, brokers=0), tmp_path)

    report = Report(tmp_path)
    print(report.markdown())
    assert report.problems == []
    assert set(report.faults) == set(names)
    assert report.counts["neighbours"] > 10
    assert "worker by signal 9" in report.markdown()
    assert "worker replaced by its supervisor" in report.markdown()


@pytest.mark.long
@pytest.mark.timeout(400)
@pytest.mark.parametrize("names", REMOVED_TOGETHER, ids="+".join)
async def test_the_checker_reports_the_breach_when_a_protection_is_removed(tmp_path, names):
    source = protections.without(names, tmp_path / "source")
    faults = [fault for name in names for fault in PROTECTIONS[name].faults]

    await run(Plan(seed=7, names=faults, each=2, rate=20, brokers=0, patience=20), tmp_path / "drill", source)

    report = Report(tmp_path / "drill")
    print(report.markdown())
    found = {problem.partition(":")[0] for problem in report.problems}
    breaches = [breach for name in names for breach in PROTECTIONS[name].breaches]
    assert [breach for breach in breaches if found.isdisjoint(breach.split(" or "))] == []
