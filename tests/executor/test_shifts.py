"""How peers divide the time among themselves."""

import random

import pytest

from duetime_executor.intake.shifts import LONGEST_ROUND, LONGEST_ROUND_WHEN_FULL, SHIFT, Shifts

NOW = 1_800_000_000.0123


def fleet(size, full=(), hinted=False):
    names = [f"executor-{number}" for number in range(size)]
    everyone = [Shifts(name) for name in names]
    for number, shifts in enumerate(everyone):
        shifts.arrange({name: n in full for n, name in enumerate(names) if n != number}, hinted=hinted)
        if number in full:
            shifts.note_full(NOW)
    return everyone


@pytest.mark.parametrize("hinted", [False, True])
@pytest.mark.parametrize("size", [1, 2, 24, 100])
def test_exactly_one_is_on_duty_and_each_looks_in_every_round(size, hinted):
    everyone, chance = fleet(size, hinted=hinted), random.Random(size)

    for now in (NOW + chance.uniform(0, 60) for _ in range(50)):
        assert sum(shifts.on_duty(now, now) for shifts in everyone) == 1
        for shifts in everyone:
            look = shifts.next_look(now)
            assert now < look <= now + LONGEST_ROUND
            assert shifts.on_duty(look + 0.001, now)


def test_the_fleet_looks_once_a_shift_however_large_it_is():
    looks = sorted(shifts.next_look(NOW) for shifts in fleet(24))

    assert [at - looks[0] for at in looks] == pytest.approx([n * SHIFT for n in range(24)], abs=1e-5)


def test_the_processes_of_one_machine_do_not_follow_each_other():
    names = [f"{host}-{pid}" for host in ("north", "south") for pid in range(100, 112)]
    looks = {}
    for name in names:
        (shifts := Shifts(name)).arrange(dict.fromkeys(set(names) - {name}, False), hinted=False)
        looks[name] = shifts.next_look(NOW)

    assert "n" * 7 not in "".join(name[0] for name in sorted(names, key=looks.get))


def test_those_with_room_cover_for_the_full_ones_who_take_what_they_can():
    first, *full, last = fleet(24, full=range(1, 23))

    for at in (NOW + n * SHIFT for n in range(24)):
        assert first.on_duty(at, NOW) != last.on_duty(at, NOW)
        assert all(shifts.on_duty(at, NOW) for shifts in full)
    assert full[0].next_look(NOW) <= NOW + LONGEST_ROUND_WHEN_FULL
    assert not full[0].was_full(NOW + 60)
    assert not full[0].was_full(NOW - 3600)  # The clock was set back.
