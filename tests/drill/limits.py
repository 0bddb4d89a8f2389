"""Checks the seventh promise, from what the producer asked for and from the handlers' logs alone."""

import math
from collections import defaultdict

from tests.drill.findings import Finding
from tests.drill.terms import TO_CALL


def check(evidence):
    limited, sequences = defaultdict(list), defaultdict(list)
    for call in evidence.began:
        if sent := evidence.sent.get(call.serial):
            if sent.limit:
                limited[sent.limit, sent.group if evidence.limits[sent.limit].per_group else None].append(
                    call
                )
            if sent.sequence:
                sequences[sent.sequence].append(call)
    for (name, _), calls in limited.items():
        limit = evidence.limits[name]
        over = "over group" if limit.per_group else "over"
        if limit.period:
            yield from _too_fast(evidence, calls, limit, f"{over} rate")
        else:
            yield from too_many(evidence, calls, limit.most, f"{over} concurrency")
    for probe in evidence.probes:
        yield from _leaked(evidence, limited[probe.limit, probe.group], probe)
    for calls in sequences.values():
        yield from too_many(evidence, calls, 1, "two in a sequence")
        yield from _out_of_order(evidence, calls)
    for barred in evidence.barred:
        yield from _let_through(evidence, barred)


def _let_through(evidence, barred):
    for serial in barred.serials:
        for call in evidence.calls_by_serial.get(serial, ()):
            if call.at < barred.until:
                yield Finding("let through", call.at, f"Job {call.id} started in spite of {barred.by}.")


def _running(evidence, calls):
    """Each call, with those that surely ran as it began. It is among them."""
    running = []
    for call in calls:
        running = [*(earlier for earlier in running if evidence.ran_until(earlier) > call.at), call]
        yield call, running


def too_many(evidence, calls, most, kind):
    for call, running in _running(evidence, calls):
        if len(running) > most:
            awake = [each for each in running if not evidence.was_frozen(each, call.at)]
            detail = f"Job {call.id} made {len(running)} at once, where {most} may run."
            yield Finding(kind if len(awake) > most else "on waking", call.at, detail)


def _too_fast(evidence, calls, limit, kind):
    """Gives each call the earliest start that the rate allows. It is a breach if that comes after the call.

    So the allowance is given once, and a rate that is only a little too high uses it up.
    """
    starts, times = [], []
    for call in calls:
        detail = f"Job {call.id} made more than {limit.most} calls in {limit.period:g} s."
        is_full = len(times) >= limit.most
        allowed = starts[-limit.most] + limit.period if is_full else -math.inf
        is_bunched = is_full and call.at < times[-limit.most] + limit.period
        if evidence.was_frozen(call, call.at, must_end=False):
            if is_bunched:
                yield Finding("on waking", call.at, detail)
        elif allowed > call.at:
            yield Finding(kind, call.at, detail)
        else:
            if is_bunched:
                yield Finding("bunched", call.at, detail)
            starts.append(max(call.at - TO_CALL, allowed))
            times.append(call.at)


def _leaked(evidence, calls, probe):
    most = evidence.limits[probe.limit].most
    calls = [call for call in calls if call.at > probe.at]
    if (reached := max((len(running) for _, running in _running(evidence, calls)), default=0)) < most:
        whose = f"{probe.limit} for {probe.group}" if probe.group else probe.limit
        yield Finding(
            "leaked", probe.at, f"At the end, only {reached} of {most} jobs could run under {whose}."
        )


def _out_of_order(evidence, calls):
    """The producer sends a sequence's jobs in the order of their serials, each request after the last's answer."""
    furthest = calls[0]
    for call in calls:
        if call.serial >= furthest.serial:
            furthest = call
        else:
            kind = "on waking" if evidence.was_frozen(call, call.at) else "out of order"
            yield Finding(kind, call.at, f"Job {call.id} ran after {furthest.id}, which was accepted later.")
