"""The checks of the seventh promise, on small histories: each breach is found, and its twin is not."""

import itertools
from collections import Counter

import pytest

from tests.drill import checker
from tests.drill.evidence import Evidence
from tests.drill.records import Barred, Exited, Frozen, Limit, Probe, Sent
from tests.drill.test_checker import call

TWO, TWO_EACH = Limit("l", 2), Limit("l", 2, per_group=True)
RATE, RATE_EACH = Limit("l", 2, period=1), Limit("l", 2, period=1, per_group=True)


def job(serial, at, until=None, how="returned", *, fence=1, pid=None, **sent):
    ran = call(at, until, how, id=str(serial), fence=fence, pid=pid or serial, serial=serial)
    return [Sent(serial, 0, **sent), *ran]


def limited(*spans, groups="a"):
    """The jobs' serials, and their processes, count from 1."""
    jobs = zip(itertools.count(1), spans, itertools.cycle(groups))
    return [entry for serial, span, group in jobs for entry in job(serial, *span, limit="l", group=group)]


def starts(*times, groups="a"):
    return limited(*((at, at + 0.01) for at in times), groups=groups)


def step(serial, *span, sequence="s", **more):
    return job(serial, *span, sequence=sequence, **more)


THREE_AT_ONCE = (10, 14), (11, 14), (12, 14)
ONE_KILLED = limited((10,), (11, 14), (12, 14))

HISTORIES = {
    "a limit that is full": ([TWO, *limited((10, 12), (11, 14), (12.1, 14))], {}),
    "one too many": ([TWO, *limited(*THREE_AT_ONCE, groups="ab")], {"over concurrency": 1}),
    "in the place of one that was killed": ([TWO, *ONE_KILLED, Exited(1, 12.1)], {}),
    "beside one that was killed later": (
        [TWO, *ONE_KILLED, *job(9, 13, 13.5, pid=1)],
        {"over concurrency": 1},
    ),
    "in the place of one that is frozen": (
        [TWO, *limited(*THREE_AT_ONCE), Frozen(1, 10.5, 13)],
        {"on waking": 1},
    ),
    "beside one that ran on after waking": (
        [TWO, *limited(*THREE_AT_ONCE), Frozen(1, 10.5, 11.5)],
        {"over concurrency": 1},
    ),
    "groups that are within theirs": ([TWO_EACH, *limited(*THREE_AT_ONCE, groups="ab")], {}),
    "one too many in a group": ([TWO_EACH, *limited(*THREE_AT_ONCE)], {"over group concurrency": 1}),
    "exactly at a rate": ([RATE, *starts(*(10 + n / 2 for n in range(40)))], {}),
    "a call that came a moment late": ([RATE, *starts(10.2, 10.5, 11, 11.5)], {"bunched": 1}),
    "a burst": ([RATE, *starts(10, 10.1, 10.2, groups="ab")], {"over rate": 1}),
    "a burst on waking": ([RATE, *starts(10, 10.1, 10.2), Frozen(3, 5, 10)], {"on waking": 1}),
    "groups that are within their rate": ([RATE_EACH, *starts(10, 10.1, 10.2, groups="ab")], {}),
    "a burst in a group": ([RATE_EACH, *starts(10, 10.1, 10.2)], {"over group rate": 1}),
    "every permit is there": ([TWO, Probe("l", None, 9), *limited((10, 12), (11, 12))], {}),
    "a permit is missing": ([TWO, Probe("l", None, 9), *limited((10, 12), (13, 14))], {"leaked": 1}),
    "all are missing": ([TWO, Probe("l", None, 20), *limited((10, 12), (11, 12))], {"leaked": 1}),
    "a group's permit is missing": (
        [TWO_EACH, Probe("l", "a", 9), Probe("l", "b", 9), *limited(*THREE_AT_ONCE, groups="ab")],
        {"leaked": 1},
    ),
    "in order": (step(1, 10, 11) + step(2, 12, 13), {}),
    "out of order": (step(2, 10, 11) + step(1, 12, 13), {"out of order": 1}),
    "in different sequences": (step(2, 10, 13) + step(1, 12, 13, sequence="t"), {}),
    "two at once": (step(1, 10, 13) + step(2, 12, 13), {"two in a sequence": 1}),
    "a head that retries": (step(1, 10, 11, "raised") + step(1, 12, 13, fence=2) + step(2, 14, 15), {}),
    "a head that is passed": (
        step(1, 10, 11, "raised") + step(2, 12, 13) + step(1, 14, 15, fence=2),
        {"out of order": 1},
    ),
    "after its group was resumed": ([*job(1, 10, 11), Barred("a paused group", [1], 9.9)], {}),
    "while its group was paused": (
        [*job(1, 10, 11), Barred("a paused group", [1], 10.1)],
        {"let through": 1},
    ),
    "a head called on waking": ([*step(2, 10, 11), *step(1, 12, 13), Frozen(1, 5, 12)], {"on waking": 1}),
}


def found(history):
    return Counter(finding.kind for finding in checker.check(Evidence(history)))


@pytest.mark.parametrize("name", HISTORIES)
def test_the_findings_of_a_history(name):
    history, expected = HISTORIES[name]

    assert found(history) == expected


def test_a_rate_that_is_a_twentieth_too_high_uses_up_its_allowance():
    assert found([RATE, *starts(*(10 + n / 2.1 for n in range(40)))])["over rate"]
