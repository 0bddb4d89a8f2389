"""The logs of one drill, sorted for looking things up."""

from collections import defaultdict

from tests.drill import records


class Evidence:
    def __init__(self, entries):
        by_kind = defaultdict(list)
        for entry in entries:
            by_kind[type(entry)].append(entry)
        self.sent = {entry.serial: entry for entry in reversed(by_kind[records.Sent])}
        self.acknowledged = by_kind[records.Acknowledged]
        self.moves = {entry.id: entry for entry in by_kind[records.Move]}
        self.cancels = {entry.id: entry for entry in by_kind[records.Cancel]}
        self.schedules = by_kind[records.Schedule]
        self.faults = sorted(by_kind[records.Fault], key=lambda fault: fault.began)
        self.freezes = by_kind[records.Frozen]
        self.goals = by_kind[records.Goal]
        self.lives = by_kind[records.Exited]
        self.exits = {entry.pid: entry.at for entry in self.lives}
        self.surprises = by_kind[records.Surprise]
        self.stored = {entry.id: entry for entry in by_kind[records.Stored]}
        self.runs = _grouped(by_kind[records.Run], lambda run: run.schedule_id)
        self.began = sorted(by_kind[records.Began], key=lambda call: call.at)
        self.calls = _grouped(self.began, lambda call: call.id)
        """Each job's, in order of time."""
        scheduled = (call for call in self.began if call.schedule_id)
        self.scheduled_calls = _grouped(scheduled, lambda call: call.schedule_id)
        self._ends = {(end.id, end.fence, end.pid): end for end in by_kind[records.Ended]}

    def end_of(self, call):
        """None if its process died first."""
        return self._ends.get((call.id, call.fence, call.pid))

    def how(self, call):
        end = self.end_of(call)
        return end.how if end else "died"


def _grouped(entries, key):
    groups = {}
    for entry in entries:
        groups.setdefault(key(entry), []).append(entry)
    return groups
