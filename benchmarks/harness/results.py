"""The figures of every run, in one JSON file that is saved after each."""

import json
from pathlib import Path
from statistics import median
from typing import Any

Figures = dict[str, float]


class NotMeasured(LookupError):
    pass


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        saved = json.loads(path.read_text()) if path.exists() else {}
        self.machine: dict[str, str] = saved.get("machine", {})
        self.versions: dict[str, str] = saved.get("versions", {})
        # By workload, then by system, then in the order of the rounds.
        self._runs: dict[str, dict[str, list[dict[str, Any]]]] = saved.get("runs", {})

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
        pairs = zip(self.rounds(*above), self.rounds(*below), strict=False)
        both = [
            (one["figures"].get(figure), other["figures"].get(figure_below or figure)) for one, other in pairs
        ]
        if ratios := [one / other for one, other in both if one is not None and other]:
            return ratios
        raise NotMeasured(f"{above} and {below}, {figure}")

    def forget(self, workload: str, system: str) -> None:
        self._runs.get(workload, {}).pop(system, None)

    def add(self, workload: str, system: str, figures: Figures, **circumstances: object) -> None:
        run = circumstances | {"figures": {name: round(value, 3) for name, value in figures.items()}}
        self._runs.setdefault(workload, {}).setdefault(system, []).append(run)
        self.save()

    def save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        saved = {"machine": self.machine, "versions": self.versions, "runs": self._runs}
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps(saved, indent=1) + "\n")
        partial.replace(self.path)
