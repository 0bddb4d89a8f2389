"""Measures the sixth promise: how long each job waited to start, or to start again, and under which faults."""

import bisect
import itertools
import math
from collections import defaultdict
from typing import NamedTuple

from tests.drill.terms import LEASE, LOCKED_FOR, PROMISED, SILENT_FOR, TO_CALL

AFTERMATH = PROMISED["start"]
"""A killed dispatcher's successor serves before the jobs that it held fall due, so these still count."""


class Wait(NamedTuple):
    """`kind` names its bound. `length` is its longest stretch outside the times that the manual excepts."""

    since: float
    until: float
    length: float
    kind: str
    database: int
    id: str

    @property
    def is_late(self):
        return self.length > PROMISED[self.kind]


class Waits(NamedTuple):
    judged: int
    longest: float | None


class Delays(NamedTuple):
    """The waits around one fault."""

    running: int
    """Handlers that were running as it began."""
    alone: bool
    """Whether no other fault took a database away meanwhile."""
    start: Waits
    restart: Waits
    databases: frozenset[int]
    """Those whose jobs were timed."""


def measure(evidence):
    """Gives the delays of each fault in order, those under no fault, and the waits that were too long."""
    waits = sorted(_judged(evidence))
    began = [call.at for call in evidence.began]
    ended = sorted(map(evidence.over_by, evidence.began))
    measured, is_calm = [], bytearray([True]) * len(waits)
    longest = max((wait.until - wait.since for wait in waits), default=0)
    for fault in evidence.faults:
        since, until = fault.began, fault.recovered + AFTERMATH
        near = range(bisect.bisect(waits, (since - longest,)), bisect.bisect(waits, (until,)))
        during = [index for index in near if waits[index].until >= since]
        for index in during:
            is_calm[index] = False
        others = [outage for outage in evidence.outages if outage.fault != fault.name]
        alone = not any(outage.since < until and since < outage.until for outage in others)
        running = bisect.bisect(began, since) - bisect.bisect(ended, since)
        measured.append(_delays([waits[index] for index in during], running, alone))
    calm = _delays(list(itertools.compress(waits, is_calm)), 0, True)
    return measured, calm, [wait for wait in waits if wait.is_late]


def _judged(evidence):
    """An outage excuses only the jobs of its own database, and only until that is back."""
    away, locked = defaultdict(list), defaultdict(list)
    for outage in evidence.outages:
        until = max(outage.until, outage.since + SILENT_FOR) if outage.silent else outage.until
        away[outage.database].append((outage.since, until))
    for lock in evidence.locks:
        locked[lock.database].append((lock.since, min(lock.until, lock.since + LOCKED_FOR)))
    for_jobs = [_merged(away[database]) for database in evidence.databases]
    for_slots = [_merged(away[database] + locked[database]) for database in evidence.databases]
    for found, excepted in (
        (_first_calls(evidence, _jobs(evidence)), for_jobs),
        (_first_calls(evidence, _slots(evidence)), for_slots),
        (_restarts(evidence), for_jobs),
    ):
        for kind, since, call in found:
            database = stored.database if (stored := evidence.stored.get(call.id)) else 0
            until = max(since, call.at)
            if stretches := list(_outside(since, until, excepted[database])):
                yield Wait(since, until, max(stretches), kind, database, call.id)


def _jobs(evidence):
    """Each first call, with when its job was both due and acknowledged."""
    for answer in {answer.id: answer for answer in reversed(evidence.acknowledged)}.values():
        calls, sent = evidence.calls.get(answer.id), evidence.sent[answer.serial]
        if calls and not (sent.limit or sent.sequence or sent.held or answer.id in evidence.moves):
            yield max(sent.due, answer.at), calls[0]


def _slots(evidence):
    """Where no run waits for another. A slot that was skipped as late waited until the next one ran.

    Under `run_once`, a late run stands for all the slots that had come by then, and its own wait is the longest.
    """
    for schedule in evidence.schedules:
        if schedule.overlap == "allow":
            firsts = {call.slot: call for call in reversed(evidence.scheduled_calls.get(schedule.id, []))}
            due = schedule.first
            for slot, call in sorted(firsts.items()):
                yield min(due, slot), call
                stood_for = (call.at - slot) // schedule.every if schedule.misfire == "run_once" else 0
                due = slot + schedule.every * (1 + (stood_for if call.fence == 1 else 0))


def _first_calls(evidence, firsts):
    """A job that an executor had taken just before it fell sick has the bound of a lost executor's jobs.

    That executor can have taken only what was due by then. Every later job is for the others to start in time.
    A fence counts as a sign of a loss only if the drill saw one too.
    """
    for due, call in firsts:
        if call.fence > 1 and (losses := evidence.losses(due - LEASE, call.at)):
            # It was taken back before any call. That first start had its own time.
            if min(_crashes(call.fence - 1), losses) < 2:
                yield "restart", min(due + PROMISED["start"], call.at), call
        elif any(
            since - PROMISED["start"] <= due <= since + TO_CALL and since < call.at
            for since, _ in evidence.sick.get(call.pid, ())
        ):
            yield "restart", due, call
        else:
            yield "start", due, call


def _restarts(evidence):
    """A job under a limit waits for its turn again, and one that kills every process is to blame.

    After two crashes in a row, a job waits for a process of its own.
    """
    for calls in evidence.calls.values():
        if len(calls) == 1:
            continue
        if (sent := evidence.sent.get(calls[0].serial)) and (sent.limit or (sent.bad and sent.doomed)):
            continue
        crashes = _crashes(calls[0].fence - 1)
        since = min(calls[0].run_at, sent.due if sent else calls[0].slot or math.inf) - LEASE
        for call, following in itertools.pairwise(calls):
            if evidence.how(call) == "raised" and following.fence == call.fence + 1:
                crashes = 0
            crashes += _crashes(following.fence - call.fence)
            is_suspect = crashes >= 2 and evidence.losses(since, following.at) >= 2
            if not is_suspect and (lost_at := _lost_at(evidence, call, following)) is not None:
                yield "restart", lost_at, following


def _crashes(rise):
    """A start and a crash each raise the fence by one."""
    return rise // 2


def _lost_at(evidence, call, following):
    """When its executor died, fell sick or gave the job up. None if the handler asked for the next call."""
    how = evidence.how(call)
    if how == "raised" and following.fence == call.fence + 1:
        return None
    losses = [max(since, call.at) for since, until in evidence.halts.get(call.pid, ()) if until > call.at]
    losses.append(evidence.over_by(call) if how in ("died", "stopped") else evidence.exits.get(call.pid))
    # With none of these, its outcome was lost on the way.
    return min(
        (at for at in losses if at and at <= following.at), default=min(evidence.over_by(call), following.at)
    )


def _merged(spans):
    merged = []
    for since, until in sorted(spans):
        if merged and since <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(until, merged[-1][1])
        else:
            merged.append((since, until))
    return merged


def _outside(since, until, spans):
    for began, ended in spans[max(bisect.bisect(spans, (since,)) - 1, 0) : bisect.bisect(spans, (until,))]:
        if since < ended:
            if since < began:
                yield began - since
            since = ended
    if since <= until:
        yield until - since


def _delays(waits, running, alone):
    lengths = ([wait.length for wait in waits if wait.kind == kind] for kind in PROMISED)
    start, restart = (Waits(len(each), max(each, default=None)) for each in lengths)
    return Delays(running, alone, start, restart, frozenset(wait.database for wait in waits))
