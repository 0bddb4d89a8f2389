"""Measures the sixth promise: how long jobs waited to start, or to start again, around each fault."""

import bisect
import itertools
from typing import NamedTuple

from tests.drill.faults import CATALOGUE
from tests.drill.stage import LEASE

PROMISED = {"start": 3.0, "restart": LEASE + 5.0}


class Delays(NamedTuple):
    """The longest waits that began during one fault. None where no job shows one."""

    running: int
    """Handlers that were running as it began."""
    start: float | None
    restart: float | None


def measure(evidence):
    """For each fault in order. A wait that meets another fault which stalls jobs is left to that one."""
    starts, restarts = sorted(_waits_to_start(evidence)), sorted(_waits_to_restart(evidence))
    began = [call.at for call in evidence.began]
    ended = sorted(_ended(evidence, call) for call in evidence.began)
    stalls = [fault for fault in evidence.faults if CATALOGUE[fault.name].stalls]
    for fault in evidence.faults:
        others = [stall for stall in stalls if stall is not fault]
        running = bisect.bisect(began, fault.began) - bisect.bisect(ended, fault.began)
        yield Delays(running, _longest(starts, fault, others), _longest(restarts, fault, others))


def _waits_to_start(evidence):
    """From when a job was both due and acknowledged. A first call with a higher fence is a restart."""
    for answer in {answer.id: answer for answer in reversed(evidence.acknowledged)}.values():
        calls = evidence.calls.get(answer.id)
        if calls and calls[0].fence == 1 and answer.id not in evidence.moves:
            yield max(evidence.sent[answer.serial].due, answer.at), calls[0].at


def _waits_to_restart(evidence):
    """From the death of the executor. A job that has crashed before backs off, so only its first counts."""
    for calls in evidence.calls.values():
        for call, following in itertools.pairwise(calls):
            if evidence.end_of(call) is None:
                yield _ended(evidence, call), following.at
                break


def _ended(evidence, call):
    end = evidence.end_of(call)
    return end.at if end else evidence.exits.get(call.pid, float("inf"))


def _longest(waits, fault, stalls):
    during = waits[bisect.bisect(waits, (fault.began,)) : bisect.bisect(waits, (fault.recovered,))]
    latest = max((until for _, until in during), default=0)
    near = [stall for stall in stalls if stall.recovered > fault.began and stall.began < latest]
    lengths = (
        max(until - since, 0)
        for since, until in during
        if not any(since < stall.recovered and stall.began < until for stall in near)
    )
    return max(lengths, default=None)
