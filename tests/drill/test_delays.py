"""The sixth promise, on small histories: only a database that is away excuses a wait, and only of its own jobs."""

import re

import pytest

from tests.drill import delays, records, terms
from tests.drill.delays import Waits
from tests.drill.evidence import Evidence
from tests.drill.faults import CATALOGUE
from tests.drill.nodes import ROOT
from tests.drill.records import (
    Busy,
    CutOff,
    Exited,
    Fault,
    Frozen,
    Goal,
    Limit,
    Locked,
    Outage,
    Schedule,
    Sent,
    Stored,
)
from tests.drill.report import Report
from tests.drill.test_checker import SUBMITTED, call, done, second, slot

KAFKA_DOWN = Fault("kafka-killed", 8, 20, 21)
TWO_DATABASES = Goal(0, 0, 0, [], databases=2)
NONE = Waits(0, None)


def first_fault(history):
    return delays.measure(Evidence(history))[0][0]


def outage(since, until, database=0, *, silent=False):
    return Outage("postgres-crashed", database, since, until, silent)


def logged(folder, history):
    log = records.Log(folder / "all.jsonl")
    log.write(*history)
    log.close()
    return folder


def test_the_bounds_are_those_of_the_manual():
    manual = re.sub(r"\s+", " ", (ROOT / "docs/guarantees.md").read_text())

    assert f"a due job starts within {terms.PROMISED['start']:g} s" in manual
    assert f"within one lease plus {terms.PROMISED['restart'] - terms.LEASE:g} s" in manual
    assert f"ends that transaction, after {terms.LOCKED_FOR:g} s" in manual
    assert f"The services wait {terms.SILENT_FOR:g} s for an answer" in manual


@pytest.mark.parametrize(
    ("beside", "expected"),
    [
        ([], Waits(1, 20)),
        ([outage(15, 29)], Waits(1, 5)),
        ([outage(9, 26)], Waits(1, 4)),
        ([outage(12, 14), outage(13, 18), outage(24, 31)], Waits(1, 6)),
        ([outage(9, 31)], NONE),
        ([outage(9, 11), Fault("postgres-crashed", 9, 11, 31)], Waits(1, 19)),  # Its recovery is no excuse.
        ([outage(9, 11, silent=True)], Waits(1, 11)),
        ([outage(9, 31, database=1), TWO_DATABASES], Waits(1, 20)),
        ([Outage("executor-frozen", 0, 9, 31)], Waits(1, 20)),
        ([Locked(0, 9, 31)], Waits(1, 20)),
        ([Exited(1, 12, served=1), Exited(2, 11, served=2), Exited(3, 40, served=29)], Waits(1, 20)),
    ],
)
def test_a_wait_from_10_to_30_counts_for_its_longest_stretch_outside_outages(beside, expected):
    assert first_fault([*done(), *call(30, 31), KAFKA_DOWN, *beside]).start == expected


def test_a_job_in_the_second_database_is_excused_by_that_ones_outage():
    history = [TWO_DATABASES, *SUBMITTED, Stored("a", "done", 1, database=1), *call(30, 31), KAFKA_DOWN]

    assert first_fault([*history, outage(9, 29, database=1)]).start == Waits(1, 1)


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_kind_of_fault_gets_a_verdict_and_its_name_excuses_nothing(tmp_path, name):
    report = Report(logged(tmp_path, [*done(), *call(13.1, 14), Fault(name, 9, 13, 14)]))

    assert report.misses == [f"{name}: **missed**: start in 3 s"]


def test_a_late_job_under_no_fault_is_a_miss_too(tmp_path):
    report = Report(logged(tmp_path, [*done(), *call(13.1, 14), Fault("api-killed", 20, 21, 22)]))

    assert report.misses == ["api-killed: **not measured**", "(no fault): **missed**: start in 3 s"]


@pytest.mark.parametrize(
    ("started", "misses"), [(17.9, []), (18.1, ["postgres-crashed: **missed**: start in 3 s"])]
)
def test_the_recovery_from_an_outage_is_judged(tmp_path, started, misses):
    history = [*done(), *call(started, 19), Fault("postgres-crashed", 9, 15, 19), outage(9, 15)]

    assert Report(logged(tmp_path, history)).misses == misses


def sicknesses(since):
    blocker = [Sent(2, 0, bad=True, blocks=True), *call(since, 15, id="b", serial=2)]
    return [[Frozen(100, since, 15)], [CutOff(100, since, 15)], blocker]


@pytest.mark.parametrize("sickness", sicknesses(9))
@pytest.mark.parametrize("pid", [100, 200])
def test_a_sick_executor_excuses_no_job_that_fell_due_later(sickness, pid):
    measured = first_fault([*done(), *call(15, 16, pid=pid), KAFKA_DOWN, *sickness])

    assert (measured.start, measured.restart) == (Waits(1, 5), NONE)


@pytest.mark.parametrize("sickness", sicknesses(10.1))
@pytest.mark.parametrize(("pid", "expected"), [(100, (NONE, Waits(1, 5))), (200, (Waits(1, 5), NONE))])
def test_only_a_job_that_it_had_taken_has_the_bound_of_a_restart(sickness, pid, expected):
    measured = first_fault([*done(), *call(15, 16, pid=pid), KAFKA_DOWN, *sickness])

    assert (measured.start, measured.restart) == expected


@pytest.mark.parametrize(
    ("fence", "exits", "expected"),
    [
        (2, [11], (NONE, Waits(1, 9))),
        (3, [11], (NONE, Waits(1, 9))),
        (3, [], (Waits(1, 12), NONE)),
        (3, [2, 23], (Waits(1, 12), NONE)),
        (5, [11, 15], (NONE, NONE)),
        (5, [11, 11.1], (NONE, Waits(1, 9))),
    ],
)
def test_a_job_that_was_taken_back_before_its_first_call_is_excused_only_by_losses(fence, exits, expected):
    lost = [Exited(pid, at) for pid, at in enumerate(exits)]
    measured = first_fault([*done(fence), *call(22, 23, fence=fence), KAFKA_DOWN, *lost])

    assert (measured.start, measured.restart) == expected


def test_a_frozen_dispatcher_is_no_sign_that_a_job_was_taken_back():
    history = [*done(3), *call(22, 23, fence=3), KAFKA_DOWN, Frozen(7, 9, 20), Exited(7, 21, "dispatcher")]

    assert first_fault(history).start == Waits(1, 12)


def test_a_process_is_not_taken_for_an_earlier_one_with_the_same_id():
    later = [*call(3010), Exited(100, 3011), *second(3020), Fault("executor-killed", 3011, 3011, 3015)]
    history = [*done(3), Frozen(100, 1, 5), Exited(100, 6), *later, Exited(100, 6000)]

    assert first_fault(history).restart == Waits(1, 9)


def test_a_wait_counts_under_every_fault_that_it_met():
    assert first_fault([*done(), *call(30, 31), Fault("api-killed", 25, 26, 27)]).start == Waits(1, 20)


@pytest.mark.parametrize("held_by", [{"limit": "l"}, {"sequence": "s"}, {"held": True}])
def test_a_job_that_is_held_back_is_not_timed(held_by):
    history = [Limit("l", 1), Sent(1, 10, **held_by), *done()[1:], *call(15, 16), KAFKA_DOWN]

    assert first_fault(history).start == NONE


@pytest.mark.parametrize(
    "fault", [Fault("dispatcher-killed", 7, 7, 8), Fault("dispatcher-killed", 11, 11, 12)]
)
def test_a_job_that_falls_due_just_before_or_after_a_fault_counts(fault):
    assert first_fault([*done(), *call(15, 16), fault]).start == Waits(1, 5)


@pytest.mark.parametrize(
    ("lost", "expected"),
    [
        ([*call(10), Exited(100, 11)], 9),
        ([*call(10, 17, "stopped"), Frozen(100, 11, 17)], 9),
        ([*call(10, 13, "stopped"), CutOff(100, 11, 15)], 9),
        ([*call(10, 12, "returned"), CutOff(100, 11, 15)], 9),
        ([*call(10, 12, "stopped"), Exited(100, 13), Frozen(100, 2, 7)], 8),
        ([*call(10, 12, "returned"), Exited(100, 40)], 8),
    ],
)
def test_a_restart_is_timed_from_when_its_executor_was_lost(lost, expected):
    assert first_fault([*done(3), *lost, *second(20), KAFKA_DOWN]).restart == Waits(1, expected)


def test_a_retry_is_no_restart_and_ends_a_row_of_crashes():
    calls = [*call(10), *call(12, 13, "raised", fence=3, pid=200), *call(17, fence=4, pid=300)]
    history = [*done(6), *calls, Exited(100, 11), Exited(300, 18), *call(22, 23, fence=6, pid=200)]

    assert first_fault([*history, KAFKA_DOWN]).restart == Waits(2, 4)


@pytest.mark.parametrize(
    ("fence", "beside", "expected"),
    [(4, [Exited(300, 16)], Waits(1, 9)), (5, [], Waits(1, 9)), (5, [Exited(300, 16)], NONE)],
)
def test_a_restart_is_not_timed_if_the_fence_and_the_drill_show_a_second_crash(fence, beside, expected):
    history = [*done(fence), *call(10), Exited(100, 11), *call(20, 21, fence=fence, pid=200), *beside]

    assert first_fault([*history, Fault("executor-killed", 10.9, 11, 15)]).restart == expected


@pytest.mark.parametrize(
    ("misfire", "every", "expected"),
    [("skip", 1, Waits(2, 7)), ("skip", 2, Waits(2, 6)), ("run_once", 1, Waits(2, 7))],
)
def test_slots_are_timed_whatever_their_misfire_policy(misfire, every, expected):
    history = [Schedule("s", 10, every, 18, misfire, "allow"), *slot(10, "x"), *slot(18, "y"), KAFKA_DOWN]

    assert first_fault(history).start == expected


@pytest.mark.parametrize(
    ("misfire", "following", "longest"), [("run_once", 20, 1), ("run_once", 24, 4), ("skip", 20, 3)]
)
def test_a_run_that_catches_up_stands_for_the_slots_before_it(misfire, following, longest):
    caught_up = call(18, 19, id="x", schedule_id="s", slot=10)
    history = [Schedule("s", 10, 2, 24, misfire, "allow"), *caught_up, *slot(following, "y"), outage(9, 17)]

    assert first_fault([*history, KAFKA_DOWN]).start == Waits(2, longest)


@pytest.mark.parametrize(
    ("overlap", "later", "expected"),
    [
        ("allow", call(16, 17, id="y", schedule_id="s", slot=12), Waits(2, 4)),
        ("allow", slot(18, "y"), Waits(2, 6)),
        ("allow", [*slot(18, "y"), Fault("dispatcher-frozen", 11, 17, 17)], Waits(2, 6)),
        ("allow", [*slot(18, "y"), Locked(0, 11, 15)], Waits(2, 3)),
        ("allow", [*slot(18, "y"), Locked(0, 9, 17)], Waits(1, 4)),
        ("allow", [*slot(18, "y"), Locked(1, 11, 15), TWO_DATABASES], Waits(2, 6)),
        (
            "allow",
            [*slot(18, "y"), Exited(1, 14, "dispatcher", 1), Exited(2, 40, "dispatcher", 17)],
            Waits(2, 6),
        ),
        ("wait", slot(18, "y"), Waits(0, None)),
    ],
)
def test_slots_are_timed_even_if_they_were_skipped(overlap, later, expected):
    history = [Schedule("s", 10, 2, 18, "run_once", overlap), *slot(10, "x"), *later, KAFKA_DOWN]

    assert first_fault(history).start == expected


@pytest.mark.parametrize(
    ("history", "misses"),
    [
        (call(12, 13), []),
        ([*call(30, 31), outage(14, 29)], ["kafka-killed: **missed**: start in 3 s"]),
        ([*call(30, 31), outage(11, 29)], ["kafka-killed: **not measured**"]),
        ([*call(12, 13), TWO_DATABASES], ["kafka-killed: **not measured**"]),
    ],
)
def test_a_promise_is_kept_only_if_its_fault_was_timed_alone_in_every_database(tmp_path, history, misses):
    report = Report(logged(tmp_path, [*done(), KAFKA_DOWN, *history]))

    assert (report.problems, report.misses) == ([], misses)


def test_the_report_says_what_was_lacking_and_how_processes_ended(tmp_path):
    goal = Goal(jobs=2, faults=1, each=1, names=["kafka-killed", "api-killed"])
    exits = [Exited(1, 40, served=1, status=status) for status in (50, 50, -11, None)]
    exits += [
        Exited(2, 40, "worker", 1, 3),
        Exited(3, 40, "worker", 1, replaced=True),
        Exited(4, 40, "worker"),
    ]

    report = Report(logged(tmp_path, [*done(), *call(12, 13), KAFKA_DOWN, goal, *exits]))

    assert report.shortfalls == [
        "1 of 2 jobs",
        "0 of 1 kafka-killed in flight",
        "0 of 1 api-killed in flight",
    ]
    assert (
        "executor by signal 11, 1; executor with status 50 (the watchdog), 2; "
        "worker replaced by its supervisor, 1; worker with status 3, 1."
    ) in report.markdown()


def test_the_loss_of_an_executor_is_measured_only_with_a_restart(tmp_path):
    history = [*done(3), *call(10), Exited(100, 11), Fault("executor-killed", 9, 11, 15)]

    assert Report(logged(tmp_path, history)).misses == ["executor-killed: **not measured**"]
    assert Report(logged(tmp_path, second(15))).misses == []


def test_a_late_job_is_named_with_the_faults_and_the_load_of_its_time(tmp_path):
    history = [*done(), *call(14, 15), KAFKA_DOWN, Busy(9, 0), Busy(11, 1), Busy(13, 0.9)]

    assert Report(logged(tmp_path, history)).late == [
        "late: Job a of database 1 waited 4.0 s to start, until 00:00:14 UTC, under kafka-killed. "
        "Late with it: 0. The machine was 95% busy."
    ]
