"""The rules of a tick, on a simulated clock."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest

from duetime._wire import ids
from duetime._wire.schedules import Timing
from duetime._wire.slots import Slots
from duetime_core.schedules.rules import changes
from duetime_core.schedules.rules.progress import Unfinished
from duetime_core.schedules.rules.ticks import Tick

NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)  # A Friday.
SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)


class World:
    """One schedule, its jobs, and a dispatcher and an executor that the test turns by hand."""

    def __init__(self, timing, now=NOON, seed=0):
        self.timing, self.now = timing, now
        self.progress = changes.begin(UUID(int=random.Random(seed).getrandbits(128)), timing, now)
        self.made, self.skips, self.waiting, self.running = [], {}, [], []
        self.tick()

    def tick(self):
        live = self.waiting + self.running
        unfinished = Unfinished(live[0].id, self.now, bool(self.waiting)) if live else None
        tick = Tick(self.timing, self.progress, unfinished, self.now)
        tick.run()
        self.made += tick.jobs
        self.waiting += tick.jobs
        for skip in tick.skips:
            if earlier := self.skips.get(skip.first_slot):
                skip.count += earlier.count
            self.skips[skip.first_slot] = skip

    def start(self):
        self.waiting = [job for job in self.waiting if not job.expires_at or job.expires_at > self.now]
        if self.waiting and self.waiting[0].run_at <= self.now:
            self.running.append(self.waiting.pop(0))
            self.progress.last_start_at = self.now

    def finish(self):
        if self.running:
            self.running.pop(0)
            self.progress.last_finish_at = self.progress.last_success_at = self.now


@pytest.mark.parametrize("overlap", ["skip", "wait", "allow"])
@pytest.mark.parametrize("misfire", ["run_once", "skip", "run_all"])
@pytest.mark.parametrize(("spec", "spread"), [("* * * * *", 0), ("*/2 * * * *", 300), ("every 45s", 20)])
def test_whatever_is_down_for_however_long_every_slot_is_accounted_for_once(spec, spread, misfire, overlap):
    for seed in range(5):
        chance = random.Random(seed)
        world = World(
            Timing(spec, misfire=misfire, overlap=overlap, spread=spread, misfire_grace=30), seed=seed
        )
        slots = Slots(world.progress.id, world.timing)
        for _ in range(400):
            world.now += SECOND * chance.choice([1, 7, 20, 20, 60, 900]) * chance.random()
            if chance.random() < 0.05:
                changes.set_paused(world.progress, not world.progress.paused_at, world.now)
            chance.choice([world.tick, world.tick, world.start, world.finish])()
            assert len(world.waiting) <= 1
            assert overlap == "allow" or len(world.waiting + world.running) <= 1

        accounted = [(job.scheduled_for, job.scheduled_for, 1) for job in world.made]
        accounted += [(skip.first_slot, skip.last_slot, skip.count) for skip in world.skips.values()]
        expected = slots.first(NOON)
        for first, last, count in sorted(accounted):
            assert first == expected
            for _ in range(count):
                reached, expected = expected, slots.after(expected)
            assert reached == last
        assert expected == world.progress.next_slot
        assert world.made
        assert misfire != "run_all" or {skip.reason for skip in world.skips.values()} <= {"paused"}


@pytest.mark.parametrize("made_ahead", [True, False])
def test_a_per_minute_cron_overdue_by_ten_and_a_half_minutes_runs_once_and_then_at_the_whole_minute(
    made_ahead,
):
    world = World(Timing("* * * * *"), NOON - SECOND * (10 if made_ahead else 50))
    assert len(world.made) == made_ahead
    world.now = NOON + 10.5 * MINUTE

    for step in (world.tick, world.start, world.finish, world.tick, world.start):
        step()

    assert [job.run_at for job in world.made] == [NOON, NOON + 11 * MINUTE]
    assert world.running == []


def test_under_skip_a_daily_job_runs_within_its_grace_and_not_after():
    def runs_when_back_at(minute):
        world = World(Timing("0 2 * * *", misfire="skip"))
        world.now = datetime(2027, 1, 2, 2, minute, tzinfo=UTC)
        world.tick()
        world.start()
        return len(world.running)

    assert [runs_when_back_at(4), runs_when_back_at(10)] == [1, 0]


def test_a_slot_is_not_skipped_for_a_run_that_ended_before_it_however_late_the_tick():
    world = World(Timing("* * * * *"), NOON - SECOND)
    world.now = NOON
    world.start()
    world.now += 59 * SECOND
    world.finish()
    world.now += 20 * SECOND

    world.tick()

    assert (world.skips, world.made[-1].run_at) == ({}, NOON + MINUTE)


def test_jobs_are_made_one_to_five_minutes_ahead_but_never_more_than_half_an_interval():
    leads = [NOON + 60 * MINUTE - World(Timing("@hourly"), seed=seed).progress.wake_at for seed in range(500)]
    assert MINUTE <= min(leads) < 1.1 * MINUTE
    assert 4.9 * MINUTE < max(leads) <= 5 * MINUTE

    world = World(Timing("every 10s", start_at=NOON + MINUTE))
    assert world.progress.wake_at == NOON + 55 * SECOND


def test_every_second_keeps_time_without_drift():
    world = World(Timing("every 1s"))
    for _ in range(20_000):
        world.now += 0.37 * SECOND
        for step in (world.tick, world.start, world.finish):
            step()

    assert len(world.made) > 7000
    assert [job.run_at for job in world.made] == [
        world.made[0].run_at + n * SECOND for n in range(len(world.made))
    ]


def test_a_hundred_thousand_hourly_schedules_fill_the_hour_evenly():
    timing = Timing("every 1 hour")
    schedule_ids = ids.new_ids(NOON, [n % 64 for n in range(100_000)])

    by_minute = Counter(Slots(id, timing).first(NOON).minute for id in schedule_ids)

    assert len(by_minute) == 60
    assert 0.87 < min(by_minute.values()) / (100_000 / 60) <= max(by_minute.values()) / (100_000 / 60) < 1.13


def test_spread_delays_each_slot_by_one_stable_offset():
    offsets = set()
    for seed in range(50):
        world = World(Timing("@hourly", spread=600), seed=seed)
        for _ in range(40):
            world.now += 5 * MINUTE
            for step in (world.tick, world.start, world.finish):
                step()
        [offset] = {job.run_at - job.scheduled_for for job in world.made}
        offsets.add(offset)

    assert len(offsets) == 50
    assert max(offsets) < 10 * MINUTE


def test_start_and_end_bound_the_slots_inclusively():
    world = World(Timing("@hourly", start_at=NOON + 120 * MINUTE, end_at=NOON + 240 * MINUTE))
    for _ in range(600):
        world.now += MINUTE
        for step in (world.tick, world.start, world.finish):
            step()

    assert [job.run_at.hour for job in world.made] == [14, 15, 16]
    assert (world.progress.wake_at, world.progress.silent_at) == (None, None)


@pytest.mark.parametrize(("misfire", "jobs"), [("run_once", 1), ("skip", 0)])
def test_a_one_time_schedule_in_the_past_is_a_missed_slot(misfire, jobs):
    world = World(Timing("at 2026-01-01T00:00:00Z", misfire=misfire))

    assert (len(world.made), len(world.skips), world.progress.next_slot) == (jobs, 1 - jobs, None)


def test_a_weekday_job_is_not_silent_over_the_weekend():
    world = World(Timing("0 9 * * mon-fri"))

    assert world.progress.silent_at == datetime(2027, 1, 5, 9, 5, tzinfo=UTC)


@pytest.mark.parametrize("misfire", ["run_once", "skip"])
def test_an_edit_that_leaves_a_one_time_schedule_its_time_does_not_bring_that_slot_back(misfire):
    old = Timing("at 2026-01-01T00:00:00Z", misfire=misfire)
    new = Timing(old.spec, "Europe/Berlin", misfire=misfire)
    world = World(old)

    assert changes.retime(world.progress, old, new, world.now) == []
    assert world.progress.next_slot is None


def test_the_jobs_of_one_slot_are_made_in_the_order_in_which_they_start():
    worlds = [World(Timing("0 * * * *"), NOON - 30 * MINUTE, seed) for seed in range(50)]
    worlds.sort(key=lambda world: world.progress.wake_at)
    assert NOON - 5 * MINUTE <= worlds[0].progress.wake_at < worlds[-1].progress.wake_at <= NOON - MINUTE

    for world in worlds:
        world.now = world.progress.wake_at
        world.tick()

    made = [job.id for world in worlds for job in world.made]
    assert len(made) == 50
    assert made == sorted(made)


@pytest.mark.parametrize(
    ("spec", "minutes_before", "is_running", "is_made"),
    [
        ("0 * * * *", 16, False, True),
        ("0 * * * *", 21, False, False),
        ("0 * * * *", 16, True, False),
        ("*/20 * * * *", 11, False, False),
    ],
)
def test_a_crowd_goes_early_but_not_past_half_an_interval_or_beside_a_run(
    spec, minutes_before, is_running, is_made
):
    world = World(Timing(spec), NOON - minutes_before * MINUTE)
    usual = world.progress.wake_at
    running = Unfinished(UUID(int=1), world.now, False) if is_running else None

    tick = Tick(world.timing, world.progress, running, world.now, early=True)
    tick.run()

    assert [job.run_at for job in tick.jobs] == [NOON] * is_made
    assert world.progress.wake_at == usual + 60 * MINUTE * is_made
    assert not tick.awaits_end
