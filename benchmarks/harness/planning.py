"""Which runs are made, and in what order. That is recorded before the first, and cannot be added to."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

from benchmarks.harness import machine
from benchmarks.harness.paths import ROOT
from benchmarks.harness.results import Plan, Results
from benchmarks.harness.runner import Turn
from benchmarks.harness.suite import Workload
from benchmarks.systems.base import System
from benchmarks.systems.catalogue import CHECKOUT, SYSTEMS
from duetime.errors import SetupError

PRODUCT = "shared/**/*.py", "shared/**/*.sql", "services/**/*.py", "services/**/*.sql"


def turns_of(
    workloads: Sequence[Workload], named: list[str] | None, baselines: list[type[System]], rounds: int
) -> list[Turn]:
    turns = []
    # Every other round is in reverse, so that a drift in the machine's speed favours no workload.
    for earlier, workload in ((n, each) for n in range(rounds) for each in workloads[:: -1 if n % 2 else 1]):
        if earlier and workload.once:
            continue
        names = set(named or workload.systems) & {*workload.systems, *workload.on_request}
        names -= set(workload.once_on if earlier else ())
        systems = [system for name, system in SYSTEMS.items() if name in names]
        systems += baselines if CHECKOUT in names else []
        for number in range(earlier * workload.repeats + 1, (earlier + 1) * workload.repeats + 1):
            # The same goes for the systems.
            turns += [Turn(number, workload, system) for system in (systems if number % 2 else systems[::-1])]
    return turns


def plan_of(turns: Sequence[Turn], command: str) -> Plan:
    runs: dict[str, Counter[str]] = defaultdict(Counter)
    for turn in turns:
        runs[turn.workload.name][turn.system.name] += 1
    digest = hashlib.sha256(repr([(turn.workload.size, turn.workload.fleet) for turn in turns]).encode())
    digest.update(repr(machine.describe()).encode())
    for path in sorted(path for pattern in PRODUCT for path in ROOT.glob(pattern)):
        digest.update(path.read_bytes())
    return Plan(
        command, {workload: dict(counts) for workload, counts in runs.items()}, digest.hexdigest()[:16]
    )


def remaining(turns: Sequence[Turn], plan: Plan, results: Results) -> list[Turn]:
    """The turns that complete the recorded plan, which must be this very one. A run that failed was made."""
    recorded = results.plan
    if not recorded:
        raise SetupError(f"{results.path} records no plan to resume. Leave out --resume to start one.")
    if recorded.runs != plan.runs:
        raise SetupError(
            f"--resume only completes the recorded plan, and these options make another. "
            f"Add it to `{recorded.command}`."
        )
    if recorded.conditions != plan.conditions:
        raise SetupError(
            "Duetime's code, a workload or the hardware has changed since the plan began. "
            "Leave out --resume to start again."
        )
    return [turn for turn in turns if turn.number > len(results.rounds(turn.workload.name, turn.system.name))]
