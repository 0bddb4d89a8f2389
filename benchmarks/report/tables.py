"""Markdown tables of medians, with each target and whether it was met."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.harness.results import NotMeasured, Results
from benchmarks.systems.catalogue import SYSTEMS

RATE = "{:,.0f}/s"
MS = "{:,.1f} ms"
WHOLE_MS = "{:,.0f} ms"
SECONDS = "{:,.1f} s"
PERCENT = "{:.1f}%"
MB = "{:,.0f} MB"
COUNT = "{:,.0f}"
MICROSECONDS = "{:,.0f} µs"


@dataclass(frozen=True)
class Reading:
    """A row's median for Duetime, and the way to any other median that a target compares it with."""

    results: Results
    row: "Row"

    @property
    def value(self) -> float:
        return self.of()

    def of(self, system: str = "duetime", *, workload: str = "", figure: str = "") -> float:
        return self.results.median(workload or self.row.workload, system, figure or self.row.figure)


@dataclass(frozen=True)
class Target:
    text: str
    is_met: Callable[[Reading], bool]

    def verdict(self, reading: Reading) -> str:
        try:
            return f"{self.text}: {'met' if self.is_met(reading) else '**missed**'}"
        except NotMeasured:
            return f"{self.text}: not measured"


@dataclass(frozen=True)
class Row:
    title: str
    workload: str
    figure: str
    form: str
    must: Target | None = None
    aim: Target | None = None
    # Sums the runs up in place of their median.
    pick: Callable[[list[float]], float] | None = None


def at_least(limit: float, text: str) -> Target:
    return Target(text, lambda reading: reading.value >= limit)


def at_most(limit: float, text: str) -> Target:
    return Target(text, lambda reading: reading.value <= limit)


def under(limit: float, text: str) -> Target:
    return Target(f"under {text}", lambda reading: reading.value < limit)


def table(results: Results, heading: str, rows: Sequence[Row], systems: Sequence[str]) -> str:
    """Rows that were not measured are kept, so that a gap shows. Columns that are all empty are not."""
    columns = {heading: [row.title for row in rows]}
    for system in systems:
        columns[SYSTEMS[system].title] = [cell(results, row, system) for row in rows]
    columns["Must reach"] = [row.must.verdict(Reading(results, row)) if row.must else "" for row in rows]
    columns["Aim"] = [row.aim.verdict(Reading(results, row)) if row.aim else "" for row in rows]
    return markdown(columns, numeric=[SYSTEMS[system].title for system in systems])


def markdown(columns: dict[str, list[str]], numeric: Sequence[str]) -> str:
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    rules = ["---:" if title in numeric else "---" for title in columns]
    lines = [list(columns), rules, *zip(*columns.values(), strict=True)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(results: Results, row: Row, system: str) -> str:
    try:
        if row.pick:
            return row.form.format(row.pick(results.values(row.workload, system, row.figure)))
        return row.form.format(Reading(results, row).of(system))
    except NotMeasured:
        return ""
