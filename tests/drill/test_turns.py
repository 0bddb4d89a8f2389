"""The order of a drill's faults."""

import asyncio
import itertools

from tests.drill.faults import CATALOGUE
from tests.drill.faults.catalogue import DISPATCH, KAFKA, SIDE, WORK
from tests.drill.rota import Rota
from tests.drill.run import Plan
from tests.drill.terms import OUTAGES
from tests.drill.turns import Turns


def played(plan, most=10_000):
    """The tracks take turns, Kafka's seldom. Each turn brings one job."""
    turns, kinds = Turns(plan), []
    for jobs, track in enumerate(
        itertools.islice(itertools.cycle([WORK, SIDE, DISPATCH] * 4 + [KAFKA]), most)
    ):
        if turns.are_over(jobs):
            return kinds
        if turn := turns.next(track, jobs):
            kinds.append(kind := turn[0])
            turns.done[kind.name] += 1
            turns.untimed.discard(kind.name)
    assert most < plan.jobs, "The drill never ends."
    return kinds


def test_every_other_fault_comes_before_the_first_outage():
    kinds = played(Plan(seed=1, faults=200, each=3))

    opening = {kind.name for kind in itertools.takewhile(lambda kind: kind.name not in OUTAGES, kinds)}
    assert opening == CATALOGUE.keys() - OUTAGES
    assert len(kinds) >= 200
    assert all(kinds.count(kind) >= 3 for kind in CATALOGUE.values())


def test_nothing_is_repeated_without_need():
    assert sorted(kind.name for kind in played(Plan(seed=1))) == sorted(CATALOGUE)


def test_faults_keep_pace_with_the_jobs_and_each_kind_has_its_share():
    plan = Plan(seed=1, jobs=9000, faults=500)

    kinds = played(plan)

    assert 500 <= len(kinds) <= 500 + len(CATALOGUE)
    assert min(map(kinds.count, CATALOGUE.values())) >= 500 // len(CATALOGUE)


def test_faults_come_evenly_and_not_a_round_at_a_time():
    plan = Plan(seed=1, jobs=9000, faults=400, each=3)

    counts = [len(played(plan, most=jobs)) for jobs in range(0, 4501, 225)]

    assert abs(counts[-1] - 200) <= 2
    assert max(after - before for before, after in itertools.pairwise(counts)) <= 10 + len(OUTAGES) + 1


def test_a_drill_of_one_round_leaves_time_for_its_outages():
    assert {kind.name for kind in played(Plan(seed=1, jobs=1000), most=700)} == set(CATALOGUE)


def test_faults_keep_pace_with_the_clock_if_the_jobs_lag():
    turns = Turns(Plan(seed=1, names=["api-killed"], jobs=1000, faults=100, minutes=10))
    turns.done["api-killed"] = 50

    assert turns.next(SIDE, jobs=10, minutes=4) is None
    assert turns.next(SIDE, jobs=10, minutes=5) is not None


async def test_side_loads_work_in_shifts_unless_the_drill_is_dense():
    now, stop = [0], asyncio.Event()
    rota, dense = (Rota(is_dense, stop, lambda: now[0]) for is_dense in (False, True))

    for now[0], working in [(1, 0), (16, 1), (31, 2), (46, 0)]:
        assert [shift for shift in range(3) if rota.is_on(shift)] == [working]
        assert all(map(dense.is_on, range(3)))
    assert await rota.turn(0)
    stop.set()
    assert not await rota.turn(1)
