"""How a set of benchmarks is declared."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.harness.results import Figures, Results
from benchmarks.systems.base import Fleet


@dataclass(frozen=True)
class Workload:
    name: str
    run: Callable[[Any, int], Awaitable[Figures]]
    # Jobs, schedules or time, as `run` takes it. This is what --scale multiplies.
    size: int
    systems: Sequence[str]
    # Systems that can run it too, but only do when --systems names them.
    on_request: Sequence[str] = ()
    fleet: Fleet = field(default_factory=Fleet)
    # A run of a minute or more averages out its own noise, so it is made in the first round only.
    once: bool = False
    # Systems that are so far from the others that one run settles it. They too run in the first round only.
    once_on: Sequence[str] = ()
    # Runs in each round. A few seconds of pure CPU work vary with a shared machine's speed, so need more.
    repeats: int = 1


@dataclass(frozen=True)
class Suite:
    name: str
    workloads: Sequence[Workload]
    # Every figure with its target, for the page beside the results.
    tables: Callable[[Results], str]
    # The few figures that the manual shows, if any.
    summary: Callable[[Results], str] | None = None
    chart: Callable[[Results], str] | None = None
    # Only a trial may have another number.
    rounds: int = 3
    # Its tables are the comparison with other revisions. In any other suite, --baseline makes a trial.
    compares_revisions: bool = False
    # The table for the project's README, if any.
    headline: Callable[[Results], str] | None = None
