"""The logs of one drill, sorted for looking things up."""

import bisect
import math
from collections import defaultdict

from tests.drill import lives, records
from tests.drill.terms import LEASE, LOSE_LEASES, OUTAGES, TO_CALL, WAKING

_ONE_LOSS = 0.2
"""What begins within this time is one loss: the fault, and the end of each process that it strikes."""


class Evidence:
    def __init__(self, entries):
        by_kind = defaultdict(list)
        for entry in entries:
            by_kind[type(entry)].append(entry)
        lives.tell_apart(by_kind)
        self.sent = {entry.serial: entry for entry in reversed(by_kind[records.Sent])}
        self.acknowledged = by_kind[records.Acknowledged]
        self.resent = sum(entry.jobs for entry in by_kind[records.Resent])
        self.moves = {entry.id: entry for entry in by_kind[records.Move]}
        self.cancels = {entry.id: entry for entry in by_kind[records.Cancel]}
        self.interrupts = {entry.id: entry for entry in by_kind[records.Interrupt]}
        self.debounced = by_kind[records.Debounced]
        self.follows = by_kind[records.Follows]
        self.given = _grouped(by_kind[records.Given], lambda given: given.serial)
        self.limits = {entry.name: entry for entry in by_kind[records.Limit]}
        self.probes = by_kind[records.Probe]
        self.barred = by_kind[records.Barred]
        self.schedules = by_kind[records.Schedule]
        self.backfills = by_kind[records.Backfill]
        self.faults = sorted(by_kind[records.Fault], key=lambda fault: fault.began)
        self.freezes = by_kind[records.Frozen]
        self.goals = by_kind[records.Goal]
        self.databases = range(max((goal.databases for goal in self.goals), default=1))
        self.outages = [entry for entry in by_kind[records.Outage] if entry.fault in OUTAGES]
        self.locks = by_kind[records.Locked]
        self.busy = by_kind[records.Busy]
        self.lives = by_kind[records.Exited]
        self.exits = {entry.pid: entry.at for entry in self.lives}
        self.surprises = by_kind[records.Surprise]
        self.stored = {entry.id: entry for entry in by_kind[records.Stored]}
        self.runs = _grouped(by_kind[records.Run], lambda run: run.schedule_id)
        self.began = sorted(by_kind[records.Began], key=lambda call: call.at)
        self.calls = _grouped(self.began, lambda call: call.id)
        """Each job's, in order of time."""
        self.calls_by_serial = _grouped(self.began, lambda call: call.serial)
        scheduled = (call for call in self.began if call.schedule_id)
        self.scheduled_calls = _grouped(scheduled, lambda call: call.schedule_id)
        self.counted = defaultdict(list)
        """The fences with which each job raised the counter."""
        for entry in by_kind[records.Counted]:
            self.counted[entry.id].append(entry.fence)
        self._ends = {(end.id, end.fence, end.pid): end for end in by_kind[records.Ended]}
        self._last_seen = {call.pid: call.at for call in self.began}
        for end in by_kind[records.Ended]:
            self._last_seen[end.pid] = max(end.at, self._last_seen.get(end.pid, 0))
        self.halts, self.sick = defaultdict(list), defaultdict(list)
        """When each process was frozen or cut off; and those times with the ones in which a handler blocked it."""
        for halt in (*self.freezes, *by_kind[records.CutOff]):
            self.halts[halt.pid].append((halt.since, halt.until))
            self.sick[halt.pid].append((halt.since, halt.until))
        for sent in self.sent.values():
            if sent.blocks:
                for call in self.calls_by_serial.get(sent.serial, ())[:1]:
                    self.sick[call.pid].append((call.at, self.over_by(call)))
        self._losses = sorted(self._find_losses())

    def _find_losses(self):
        others = {life.pid for life in self.lives if life.service in ("api", "dispatcher")}
        yield from ((life.at, life.at) for life in self.lives if life.pid not in others)
        yield from (span for pid, spans in self.sick.items() if pid not in others for span in spans)
        for fault in self.faults:
            if fault.name == "commit-answers-lost":  # It can cost one job a lease after another.
                for since in range(0, math.ceil(fault.healed - fault.began), LEASE):
                    yield fault.began + since, min(fault.began + since + LEASE, fault.healed)
            elif fault.name in LOSE_LEASES:
                yield fault.began, fault.healed

    def losses(self, since, until):
        """How often in that time the drill saw something that can cost a job its executor."""
        count, last = 0, -math.inf
        # The drill sees an exit a little late.
        for began, ended in self._losses[: bisect.bisect(self._losses, (until + TO_CALL, math.inf))]:
            if ended >= since and began > last + _ONE_LOSS:
                count, last = count + 1, began
        return count

    def is_bad(self, call):
        return call.serial in self.sent and self.sent[call.serial].bad

    def due(self, call):
        """As first asked for."""
        return call.slot if call.schedule_id else self.sent[call.serial].due

    def end_of(self, call):
        """None if its process died first."""
        return self._ends.get((call.id, call.fence, call.pid))

    def how(self, call):
        end = self.end_of(call)
        return end.how if end else "died"

    def ran_until(self, call):
        """At least. One with no logged end lasted as long as its process logged anything."""
        end = self.end_of(call)
        return end.at if end else self._last_seen[call.pid]

    def over_by(self, call):
        """At most."""
        end = self.end_of(call)
        return end.at if end else self.exits.get(call.pid, math.inf)

    def was_frozen(self, call, at, *, must_end=True):
        """At that time, or just before. The excuse holds only for a call that ended as soon as its process woke."""
        latest = max(at, self.over_by(call)) if must_end else at
        return any(
            freeze.pid == call.pid and freeze.since <= at and latest <= freeze.until + WAKING
            for freeze in self.freezes
        )


def _grouped(entries, key):
    groups = {}
    for entry in entries:
        groups.setdefault(key(entry), []).append(entry)
    return groups
