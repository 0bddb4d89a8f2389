"""The checker, on small histories: each breach is found, and its innocent twin is not."""

from collections import Counter

import pytest

from tests.drill import checker, records
from tests.drill.evidence import Evidence
from tests.drill.records import (
    Acknowledged,
    Began,
    Cancel,
    Ended,
    Exited,
    Fault,
    Frozen,
    Move,
    Run,
    Schedule,
    Sent,
    Stored,
)
from tests.drill.report import Report

SUBMITTED = [Sent(1, due=10), Acknowledged(1, "a", at=5)]


def call(at, until=None, how="returned", *, id="a", fence=1, pid=100, run_at=0, **more):
    began = Began(id, fence, pid, at, run_at, **more or {"serial": 1})
    return [began, Ended(id, fence, pid, until, how)] if until else [began]


def done(fence=1):
    return [*SUBMITTED, Stored("a", "done", fence)]


def second(at=14, **more):
    return call(at, at + 1, fence=3, pid=200, serial=1, **more)


def slot(at, id, until=None):
    ran = call(at, until or at + 1, id=id, schedule_id="s", slot=at)
    return [Run("s", at, at, 1, id), Stored(id, "done", 1), *ran]


def schedule(misfire="run_once", overlap="skip"):
    """Its slots are 10, 20 and 30, and the first has run."""
    return [Schedule("s", 10, 10, 35, misfire, overlap), *slot(10, "x")]


def dead_slot(how, *, crashed_twice=False):
    ran = call(20, 21, how, id="y", schedule_id="s", slot=20)
    return [Run("s", 20, 20, 1, "y"), Stored("y", "dead", None, crashed_twice), *ran]


CANCELLED = [*SUBMITTED, Cancel("a"), Cancel("a", 12), Stored("a", "cancelled")]
DOOMED = [Sent(1, 10, doomed=True), SUBMITTED[1], Stored("a", "dead")]
WAKES = [Frozen(100, 11, 16), Exited(100, 16.1)]
EXPIRED = [Run("s", 20, 20, 1, "y"), Stored("y", "skipped"), *slot(30, "z")]

HISTORIES = {
    "a plain run": (done() + call(10, 11), {}),
    "unacknowledged and never run": ([Sent(1, 10)], {}),
    "not on record": (SUBMITTED + call(10, 11), {"lost": 1}),
    "still waiting": ([*SUBMITTED, Stored("a", "waiting")], {"lost": 1}),
    "done with no call": (done(), {"lost": 1}),
    "done though its handler was stopped": (done() + call(10, 11, "stopped"), {"lost": 1}),
    "dead without cause": ([*SUBMITTED, Stored("a", "dead"), *call(10, 11, "raised")], {"lost": 1}),
    "dead as it should be": (DOOMED + call(10, 11, "raised"), {}),
    "cancelled by nobody": ([*SUBMITTED, Stored("a", "cancelled")], {"lost": 1}),
    "cancelled with the answer lost": ([*SUBMITTED, Cancel("a"), Stored("a", "cancelled")], {}),
    "two jobs for a key": (done() + call(10, 11) + call(10, 11, id="b"), {"doubled": 1}),
    "a key used again after a cancel": (CANCELLED + call(13, 14, id="b"), {"doubled": 1}),
    "a millisecond early": (done() + call(9.999, 11), {"early": 1}),
    "a retry before its time": (done() + call(10, 11, run_at=10.5), {"early": 1}),
    "at the old time after a move": ([*done(), Move("a", 20, 6), *call(10, 11)], {"early": 1}),
    "at the old time after a move that failed": ([*done(), Move("a", 20), *call(10, 11)], {}),
    "moved forward": ([*done(), Move("a", 8, 6), *call(8, 9)], {}),
    "again after a failure": (done(3) + call(10, 11, "raised") + second(), {}),
    "again after a crash": (done(3) + call(10) + second(), {"repeated": 1}),
    "twice at once": (done(3) + call(10, 14.5) + second(), {"overlapping": 1, "repeated": 1}),
    "twice at once, then killed": (done(3) + call(10) + second(rival=100), {"overlapping": 1, "repeated": 1}),
    "frozen": (done(3) + call(10) + second(rival=100) + WAKES, {"on waking": 1, "repeated": 1}),
    "running on after waking": (done(3) + call(10, 19) + second() + WAKES, {"overlapping": 1, "repeated": 1}),
    "only the newer one frozen": (
        [*done(3), *call(10, 14.5), *second(), Frozen(200, 13, 16)],
        {"overlapping": 1, "repeated": 1},
    ),
    "a stale result": (done(1) + call(10, 11) + second(), {"stale": 1, "repeated": 1}),
    "one fence twice": (done() + call(10, 11, "raised") + call(12, 13, pid=200), {"stale": 1}),
    "started before its cancel": (CANCELLED + call(10, 11, "raised"), {}),
    "started after its cancel": (CANCELLED + call(13, 14), {"after cancel": 1}),
    "every slot run": (schedule() + slot(20, "y") + slot(30, "z"), {}),
    "slots skipped": ([*schedule(), Run("s", 20, 40, 3)], {}),
    "slots skipped under run_all": ([*schedule("run_all"), Run("s", 20, 30, 2)], {"slot": 2}),
    "a slot missing": (schedule() + slot(30, "z"), {"slot": 1}),
    "a slot run and skipped": ([*schedule(), *slot(20, "y"), Run("s", 20, 30, 2)], {"slot": 1}),
    "a slot with two jobs": (
        schedule(overlap="allow") + slot(20, "y") + slot(20, "w") + slot(30, "z"),
        {"slot": 1},
    ),
    "a range miscounted": ([*schedule(), Run("s", 20, 30, 5)], {"slot": 3}),
    "a slot's job expired": (schedule("skip") + EXPIRED, {}),
    "a slot's job expired against its policy": (schedule() + EXPIRED, {"slot": 1}),
    "a failed run gave way": (schedule() + dead_slot("raised") + slot(30, "z"), {}),
    "a failed run gave way to nothing": (
        [*schedule(), *dead_slot("raised"), Run("s", 30, 30, 1)],
        {"slot": 1},
    ),
    "a failed run gave way under run_all": (
        schedule("run_all") + dead_slot("raised") + slot(30, "z"),
        {"slot": 1},
    ),
    "a failed run gave way under allow": (
        schedule(overlap="allow") + dead_slot("raised") + slot(30, "z"),
        {"slot": 1},
    ),
    "a run gave way after it was stopped": (schedule() + dead_slot("stopped") + slot(30, "z"), {"slot": 1}),
    "a run gave way after two crashes": (
        schedule() + dead_slot("stopped", crashed_twice=True) + slot(30, "z"),
        {},
    ),
    "runs that may overlap": (schedule(overlap="allow") + slot(20, "y", 31) + slot(30, "z"), {}),
    "runs that may not": (schedule() + slot(20, "y", 31) + slot(30, "z"), {"overlapping": 1}),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_the_findings_of_a_history(name):
    history, expected = HISTORIES[name]

    assert Counter(finding.kind for finding in checker.check(Evidence(history))) == expected


def test_the_report_reads_logs_with_a_torn_end_and_names_what_was_missed(tmp_path):
    log = records.Log(tmp_path / "all.jsonl")
    log.write(*SUBMITTED, *call(15, 16), Fault("kafka-killed", 8, 20, 21))
    log.close()
    (tmp_path / "torn.jsonl").write_text('["Began","a",')

    report = Report(tmp_path)

    assert report.problems == ["lost: Job a is not on record."]
    [row] = [line.split("|") for line in report.markdown().splitlines() if "kafka-killed" in line]
    assert [cell.strip() for cell in row[1:6]] == ["kafka-killed", "1", "0", "1", "0"]
    assert [cell.strip() for cell in row[-7:-1]] == [
        "1.0 s",
        "5.0 s",
        "",
        "1",
        "1",
        "**missed**: start in 3 s",
    ]
