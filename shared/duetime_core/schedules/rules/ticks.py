"""A tick accounts for a schedule's slots: each gets a job, or a record of why it was skipped.

It depends only on what is stored and on the time, so it gives the same answer however late it comes, and
whichever service was down.
"""

from datetime import datetime, timedelta
from functools import cached_property
from uuid import UUID

from msgspec import Struct

from duetime._wire import ids
from duetime._wire.records import SkipReason
from duetime._wire.schedules import Timing
from duetime._wire.slots import INSTANT, Slots
from duetime_core.jobs.lead_time import EARLIER_IN_A_CROWD, usual_lead
from duetime_core.schedules.rules.progress import Parked, Progress, Unfinished, silent_at

_LONGEST_UNSEEN = timedelta(hours=25)
"""If its next tick is further off than this, a job's end wakes the schedule, which notes how the job ended."""
_SOONEST_RECHECK, _LATEST_RECHECK = timedelta(milliseconds=50), timedelta(minutes=1)


class SlotJob(Struct, gc=False):
    id: UUID
    schedule_id: UUID
    scheduled_for: datetime
    run_at: datetime
    expires_at: datetime | None = None


class Skip(Struct, gc=False):
    """Adds `count` slots to the range that begins at `first_slot`."""

    schedule_id: UUID
    first_slot: datetime
    last_slot: datetime
    count: int
    reason: SkipReason


class Tick:
    """Advances `progress` in place, and collects the jobs and skips to store along with it."""

    def __init__(
        self,
        timing: Timing,
        progress: Progress,
        unfinished: Unfinished | None,
        now: datetime,
        expires_after: float | None = None,
        parked: Parked | None = None,
        *,
        early: bool = False,
    ) -> None:
        self.timing, self.progress, self.unfinished, self.now = timing, progress, unfinished, now
        self._expires_after, self._early = expires_after, early
        self._parked = parked.during_a_pause() if parked and progress.paused_at else parked
        self.slots = Slots(progress.id, timing)
        self.jobs: list[SlotJob] = []
        self.skips: list[Skip] = []
        self.triggered_job: UUID | None = None
        self.ends_retries = False
        """Whether the jobs that wait to retry end dead. This tick's jobs may be stored only if they do."""
        self.unparked: UUID | None = None
        """The parked job whose turn has come."""
        self.awaits_end = False
        """Whether the end of an unfinished job should wake the schedule."""

    def run(self) -> None:
        progress = self.progress
        if progress.triggered and (self.unfinished is None or self.timing.overlap == "allow"):
            progress.triggered = False
            [self.triggered_job] = ids.new_ids(self.now, [ids.shard_of(progress.id)])
            self._add(SlotJob(self.triggered_job, progress.id, self.now, self.now))
        if self._parked_goes_first():
            self._unpark()
        wake_at = None if progress.paused_at else self._advance()
        if self._parked:
            self._unpark()
            is_due = self._parked.due_at <= self.now
            wake_at = _earliest(wake_at, self._recheck() if is_due else self._parked.due_at)
        if progress.triggered:
            wake_at = _earliest(wake_at, self._recheck())
        progress.silent_at = silent_at(self.timing, self.slots, progress)
        if progress.silent_at and progress.silent_at > self.now:
            wake_at = _earliest(wake_at, progress.silent_at)
        is_silent = progress.silent_at is not None and progress.silent_at <= self.now
        if self.unfinished and (is_silent or wake_at is None or wake_at - self.now > _LONGEST_UNSEEN):
            self.awaits_end = True
        progress.wake_at, progress.error = wake_at, None

    @property
    def catches_up(self) -> bool:
        """Whether it made a job for one slot, and the next is owed already."""
        slot = self.progress.next_slot
        return bool(self.jobs and slot and slot + self.slots.offset <= self.now)

    def skip_through(self, until: datetime, reason: SkipReason) -> None:
        """Skips the next slot, and the later ones through `until`."""
        progress = self.progress
        assert progress.next_slot is not None
        count, last = self.slots.between(progress.next_slot, until)
        if progress.skipping_from is None or progress.skipping_for != reason:
            progress.skipping_from, progress.skipping_for = progress.next_slot, reason
        if self.skips and self.skips[-1].first_slot == progress.skipping_from:
            count += self.skips.pop().count
        self.skips.append(Skip(progress.id, progress.skipping_from, last, count, reason))
        progress.last_slot, progress.next_slot = last, self.slots.after(last)

    def _advance(self) -> datetime | None:
        """Handles as many slots as it can, and returns when to tick again."""
        offset = self.slots.offset
        while slot := self.progress.next_slot:
            if slot + offset <= self.now and (skipped := self._reason_to_skip(slot)):
                self.skip_through(*skipped)
            elif (make_at := slot + offset - self._lead(slot)) > self.now and not self._goes_early(slot):
                return make_at
            elif slot + offset > self.now and self._parked and self._parked.due_at < slot + offset:
                return slot + offset  # A job that was made ahead would be in the parked one's way.
            elif slot + offset <= self.now and self._gives_way():
                self.ends_retries = True
                self._make(slot)
            elif self.unfinished and (self.unfinished.unstarted or self.timing.overlap != "allow"):
                recheck = self._recheck()
                return slot + offset if slot + offset > self.now else recheck
            else:
                self._make(slot)
        return None

    def _gives_way(self) -> datetime | None:
        """Since when the unfinished run has only waited to retry, if a slot may take its place."""
        if self.unfinished is None or self.timing.overlap == "allow" or self.timing.misfire == "run_all":
            return None
        return self.unfinished.failed_at

    def _parked_goes_first(self) -> bool:
        """Whether a parked job runs before the next slot.

        If slots wait and are not skipped, one may always be due. So whichever was due first goes first.
        """
        slot, timing = self.progress.next_slot, self.timing
        slots_wait = timing.overlap == "wait" or timing.misfire == "run_all"
        return bool(slots_wait and slot and self._parked and self._parked.due_at < slot + self.slots.offset)

    def _unpark(self) -> None:
        if self.unfinished is None and self._parked and (id := self._parked.next):
            self.unparked, self.unfinished = id, Unfinished(id, self.now, False)
            self.progress.open(id)

    def _reason_to_skip(self, slot: datetime) -> tuple[datetime, SkipReason] | None:
        """For a slot that is due: why it gets no job, and through which time the same holds."""
        progress, offset = self.progress, self.slots.offset
        while progress.pauses and progress.pauses[1] < slot + offset:
            progress.pauses = progress.pauses[2:] or None
        if progress.pauses and progress.pauses[0] < slot + offset:
            return progress.pauses[1] - offset, "paused"
        if self.timing.misfire == "run_all":
            return None
        for until, reason in self._causes(slot):
            if until and slot + offset <= until:
                return min(until, progress.pauses[0] if progress.pauses else until) - offset, reason
        return None

    def _causes(self, slot: datetime) -> list[tuple[datetime | None, SkipReason]]:
        """Slots that were due up to each of these times are skipped. The first that applies names the reason."""
        timing, progress, now = self.timing, self.progress, self.now
        unstarted = self.unfinished is not None and self.unfinished.unstarted
        causes: list[tuple[datetime | None, SkipReason]] = []
        if timing.overlap == "wait" and unstarted:
            causes.append((progress.last_finish_at, "overlap"))  # The slot that waited has its job by now.
        if timing.misfire == "run_once":
            will_start = self.unfinished is not None and unstarted and not self.unfinished.expired
            causes.append((now if will_start else progress.last_start_at, "misfire"))
        if timing.overlap == "skip":
            # A job that has yet to start may still expire instead, and then it overlapped nothing.
            busy_until = now if self.unfinished and not unstarted else progress.last_finish_at
            causes.append((self._gives_way() or busy_until, "overlap"))
        if timing.misfire == "skip":
            latest = self.slots.between(slot, now - self.slots.offset)[1] + self.slots.offset
            causes.append((max(latest - INSTANT, now - timedelta(seconds=timing.misfire_grace)), "misfire"))
        if self._expires_after:
            causes.append((now - timedelta(seconds=self._expires_after), "misfire"))
        return causes

    def _goes_early(self, slot: datetime) -> bool:
        """In a crowd, a job is made before its usual time if the schedule has no other."""
        if not self._early or self.unfinished or self._parked:
            return False
        return slot + self.slots.offset - self._lead(slot, EARLIER_IN_A_CROWD) <= self.now

    def _lead(self, slot: datetime, extra: timedelta = timedelta(0)) -> timedelta:
        """How far ahead of its slot this schedule's job is made."""
        lead = self._usual_lead + extra
        neighbour = self.progress.last_slot or self.slots.after(slot)
        return min(lead, abs(slot - neighbour) / 2) if neighbour else lead

    @cached_property
    def _usual_lead(self) -> timedelta:
        return usual_lead(self.progress.id)

    def _make(self, slot: datetime) -> None:
        progress, offset = self.progress, self.slots.offset
        following = self.slots.after(slot)
        job = SlotJob(ids.slot_id(progress.id, slot), progress.id, slot, slot + offset)
        if self.timing.misfire == "skip":
            grace_ends = slot + timedelta(seconds=self.timing.misfire_grace)
            job.expires_at = min(grace_ends, following or grace_ends) + offset
        self._add(job)
        progress.last_slot, progress.next_slot = slot, following
        progress.skipping_from = progress.skipping_for = None

    def _add(self, job: SlotJob) -> None:
        self.jobs.append(job)
        self.unfinished = Unfinished(job.id, self.now, True, job.run_at if job.run_at > self.now else None)
        self.progress.open(job.id)

    def _recheck(self) -> datetime:
        """When to tick again while an unfinished job blocks the next slot.

        The job's end wakes the schedule but its start does not, so the schedule also polls.
        """
        assert self.unfinished is not None
        self.awaits_end = True
        return self.now + min(
            max((self.now - self.unfinished.made_at) / 2, _SOONEST_RECHECK), _LATEST_RECHECK
        )


def _earliest(first: datetime | None, second: datetime) -> datetime:
    return min(first, second) if first else second
