"""The figures of every run, in one JSON file that is saved after each."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

Figures = dict[str, float]


class NotMeasured(LookupError):
    pass


@dataclass(frozen=True)
class Plan:
    command: str
    # How many runs each system makes of each workload.
    runs: dict[str, dict[str, int]]
    # A digest of what else must stay the same until the last of them.
    conditions: str


@dataclass
class Sitting:
    """Workloads that one command measured."""

    workloads: list[str]
    machine: dict[str, str]
    versions: dict[str, str]


class Results:
    """`plan`, `machine` and `versions` are those of the latest sitting."""

    def __init__(self, path: Path) -> None:
        self.path = path
        saved = json.loads(path.read_text()) if path.exists() else {}
        self.machine: dict[str, str] = saved.get("machine", {})
        self.versions: dict[str, str] = saved.get("versions", {})
        self.plan = Plan(**saved["plan"]) if saved.get("plan") else None
        self.earlier = [Sitting(**sitting) for sitting in saved.get("earlier", [])]
        # By workload, then by system, then in the order of the rounds.
        self._runs: dict[str, dict[str, list[dict[str, Any]]]] = saved.get("runs", {})

    def begin(self, plan: Plan, machine: dict[str, str], versions: dict[str, str]) -> None:
        """The plan's workloads lose all their runs, on every system. So do any that were left incomplete."""
        for workload in {*plan.runs, *self.incomplete()}:
            self._runs.pop(workload, None)
        latest = [workload for workload in self._runs if self._earlier_sitting(workload) is None]
        sittings = [*self.earlier, Sitting(latest, self.machine, self.versions)]
        for sitting in sittings:
            sitting.workloads = [workload for workload in sitting.workloads if workload in self._runs]
        self.earlier = [sitting for sitting in sittings if sitting.workloads]
        self.plan, self.machine, self.versions = plan, machine, versions

    def incomplete(self) -> list[str]:
        """The workloads that lack a run of the plan."""
        planned = self.plan.runs if self.plan else {}
        return [
            workload
            for workload, counts in planned.items()
            if any(len(self.rounds(workload, system)) < count for system, count in counts.items())
        ]

    def _earlier_sitting(self, workload: str) -> Sitting | None:
        return next((sitting for sitting in self.earlier if workload in sitting.workloads), None)

    def rounds(self, workload: str, system: str) -> list[dict[str, Any]]:
        return self._runs.get(workload, {}).get(system, [])

    def every_run(self) -> list[tuple[str, str, dict[str, Any]]]:
        return [
            (work, system, run)
            for work, by in self._runs.items()
            for system, runs in by.items()
            for run in runs
        ]

    def values(self, workload: str, system: str, figure: str) -> list[float]:
        values = [run["figures"][figure] for run in self.rounds(workload, system) if figure in run["figures"]]
        if not values:
            raise NotMeasured(f"{workload}, {system}, {figure}")
        return values

    def median(self, workload: str, system: str, figure: str) -> float:
        values = self.values(workload, system, figure)
        # One early start is a fault, and a median would hide it.
        return sum(values) if figure == "early" else median(values)

    def ratios(
        self, figure: str, above: tuple[str, str], below: tuple[str, str], figure_below: str = ""
    ) -> list[float]:
        """One for each round in which both gave the figure. Each side is a workload and a system."""
        if self._earlier_sitting(above[0]) is not self._earlier_sitting(below[0]):
            raise NotMeasured(f"{above[0]} and {below[0]} in one sitting")
        pairs = zip(self.rounds(*above), self.rounds(*below), strict=False)
        both = [
            (one["figures"].get(figure), other["figures"].get(figure_below or figure)) for one, other in pairs
        ]
        if ratios := [one / other for one, other in both if one is not None and other]:
            return ratios
        raise NotMeasured(f"{above} and {below}, {figure}")

    def add(self, workload: str, system: str, figures: Figures, **circumstances: object) -> None:
        run = circumstances | {"figures": {name: round(value, 3) for name, value in figures.items()}}
        self._runs.setdefault(workload, {}).setdefault(system, []).append(run)
        self.save()

    def save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        saved = {
            "machine": self.machine,
            "versions": self.versions,
            "plan": self.plan,
            "earlier": self.earlier,
            "runs": self._runs,
        }
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps(saved, indent=1, default=asdict) + "\n")
        partial.replace(self.path)
