"""The order of a drill's faults."""

import itertools

from tests.drill.faults import CATALOGUE
from tests.drill.faults.catalogue import DISPATCH, KAFKA, SIDE, WORK
from tests.drill.run import Plan
from tests.drill.turns import Turns


def played(plan):
    """The tracks take turns, Kafka's seldom. Each turn brings one job."""
    turns, kinds = Turns(plan), []
    for jobs, track in enumerate(
        itertools.islice(itertools.cycle([WORK, SIDE, DISPATCH] * 4 + [KAFKA]), 10_000)
    ):
        if turns.are_over(jobs):
            return kinds
        if turn := turns.next(track, jobs):
            kinds.append(kind := turn[0])
            turns.done[kind.name] += 1
            turns.untimed.discard(kind.name)
    raise AssertionError("The drill never ends.")


def test_every_fault_with_a_promise_comes_before_the_first_stall():
    kinds = played(Plan(seed=1, faults=200, each=3))

    opening = {kind.name for kind in itertools.takewhile(lambda kind: not kind.stalls, kinds)}
    assert opening >= {name for name, kind in CATALOGUE.items() if kind.promise}
    assert len(kinds) >= 200
    assert all(kinds.count(kind) >= 3 for kind in CATALOGUE.values())


def test_nothing_is_repeated_without_need():
    assert sorted(kind.name for kind in played(Plan(seed=1))) == sorted(CATALOGUE)


def test_while_only_jobs_are_lacking_faults_go_on_but_no_stalls():
    kinds = played(Plan(seed=1, jobs=1000))

    assert len(kinds) == 1000
    assert {kinds.count(kind) for kind in kinds if kind.stalls} == {1}
