"""What a fault is, and the tracks on which faults run side by side."""

from collections.abc import Callable
from dataclasses import dataclass

WORK, SIDE, DISPATCH, KAFKA = "work", "side", "dispatch", "kafka"
"""Faults on one track take turns: those of executors and Postgres, of APIs and all services at once,
of dispatchers, and of Kafka."""


@dataclass(frozen=True)
class Kind:
    """`inject(stage, random, begin)` prepares, calls `begin()` as the harm starts, and returns as it ends.

    `stalls` marks a fault that may rightly keep jobs from starting, and so hides the delay that others cause.
    `holds_slots` marks one that may do so to schedules alone, by halting a dispatcher that has them locked.
    `promise` names the bound that the sixth promise sets for it: on the `start` or the `restart` of jobs.
    """

    name: str
    inject: Callable
    track: str
    stalls: bool = False
    holds_slots: bool = False
    promise: str | None = None
    brokers: int = 0


CATALOGUE: dict[str, Kind] = {}


def fault(name, track, **traits):
    def add(inject):
        CATALOGUE[name] = Kind(name, inject, track, **traits)
        return inject

    return add
