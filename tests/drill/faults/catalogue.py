"""What a fault is, and the tracks on which faults run side by side."""

from collections.abc import Callable
from dataclasses import dataclass

WORK, SIDE, DISPATCH, KAFKA = "work", "side", "dispatch", "kafka"
"""Faults on one track take turns: those of executors and Postgres, of APIs and all services at once,
of dispatchers, and of Kafka."""


@dataclass(frozen=True)
class Kind:
    """`inject(stage, random, begin)` prepares, calls `begin()` as the harm starts, and returns as it ends."""

    name: str
    inject: Callable
    track: str
    brokers: int = 0


CATALOGUE: dict[str, Kind] = {}


def fault(name, track, **traits):
    def add(inject):
        CATALOGUE[name] = Kind(name, inject, track, **traits)
        return inject

    return add
