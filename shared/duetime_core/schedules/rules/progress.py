"""How far a schedule has come, and whether it has fallen silent."""

from datetime import datetime, timedelta
from uuid import UUID

from msgspec import Struct

from duetime._wire.records import SkipReason
from duetime._wire.schedules import Timing
from duetime._wire.slots import Slots


class Progress(Struct, gc=False):
    """A row of `schedule_progress`, where each field is explained."""

    id: UUID
    next_slot: datetime | None
    watched_from: datetime
    last_slot: datetime | None = None
    wake_at: datetime | None = None
    silent_at: datetime | None = None
    last_start_at: datetime | None = None
    last_finish_at: datetime | None = None
    last_success_at: datetime | None = None
    open_from: UUID | None = None
    paused_at: datetime | None = None
    pauses: list[datetime] | None = None
    skipping_from: datetime | None = None
    skipping_for: SkipReason | None = None
    triggered: bool = False
    error: str | None = None
    one_open: bool = False

    def open(self, job_id: UUID) -> None:
        """Notes a job whose end a later tick must look for."""
        self.one_open = self.open_from is None
        self.open_from = min(job_id, self.open_from or job_id)


class Unfinished(Struct, gc=False):
    """A schedule's jobs that are waiting or running, other than those that are parked."""

    newest: UUID
    made_at: datetime
    """When the newest was made."""
    unstarted: bool
    ahead: datetime | None = None
    """When the one that is not yet due will be, if there is one."""
    expired: bool = False
    """The one that has not started never will, and the sweep is about to end it."""
    failed_at: datetime | None = None
    """If they all only wait to retry: when the last attempt ended."""


class Parked(Struct, gc=False):
    """A schedule's jobs that wait for their turn: replays, and edited jobs that made way or were paused."""

    due_at: datetime
    """When the earliest is due."""
    next: UUID | None = None
    """The oldest of those that are due."""
    ahead: datetime | None = None
    """When the earliest that has never started is due."""
    replay_due_at: datetime | None = None
    next_replay: UUID | None = None

    def during_a_pause(self) -> "Parked | None":
        """A pause holds edited jobs. Replays go on, so that a schedule can be mended while it is paused."""
        return Parked(self.replay_due_at, self.next_replay) if self.replay_due_at else None


def silent_at(timing: Timing, slots: Slots, progress: Progress) -> datetime | None:
    """When the schedule is silent unless a run succeeds first."""
    if progress.paused_at:
        return None
    since = max(progress.watched_from, progress.last_success_at or progress.watched_from)
    first = slots.after(since - slots.offset)
    if first is None:
        return None
    if timing.alert_after is not None:
        return max(since, timing.start_at or since) + timedelta(seconds=timing.alert_after)
    return (slots.after(first) or first) + slots.offset + timedelta(seconds=timing.misfire_grace)
