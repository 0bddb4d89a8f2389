"""Comparisons as the median of the rounds' own ratios, with their range.

The two runs of a ratio are made one soon after the other, so most of a change in the machine's speed cancels out.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

from benchmarks.harness.results import NotMeasured, Results
from benchmarks.report.tables import markdown
from benchmarks.systems.catalogue import CHECKOUT, SYSTEMS

COMPARED = {
    "jobs_per_s": ("jobs a second", "{:,.0f}"),
    "us_per_job": ("µs of CPU per job", "{:,.1f}"),
    "us_per_job.postgres": ("of that, in Postgres", "{:,.1f}"),
    "wal_per_job": ("bytes of log per job", "{:,.0f}"),
}


@dataclass(frozen=True)
class Ratio:
    """A figure in one workload and system, over that in another."""

    title: str
    above: tuple[str, str]
    below: tuple[str, str]
    must: float | None = None
    aim: float | None = None
    figure: str = "jobs_per_s"
    # For a time or a cost. The targets are then the most that the ratio may be.
    less_is_better: bool = False
    figure_below: str = ""

    def by_round(self, results: Results) -> list[float]:
        with suppress(NotMeasured):
            return results.ratios(self.figure, self.above, self.below, self.figure_below)
        return []

    def verdict(self, target: float | None, ratios: list[float]) -> str:
        if target is None:
            return ""
        text = f"{target:g}x at most" if self.less_is_better else f"{target:g}x"
        if not ratios:
            return f"{text}: not measured"
        met = median(ratios) <= target if self.less_is_better else median(ratios) >= target
        return f"{text}: {'met' if met else '**missed**'}"


def ratio_table(results: Results, rows: Sequence[Ratio], heading: str = "Ratio of jobs a second") -> str:
    titles = heading, "Median", "Range", "Rounds", "Must reach", "Aim"
    lines = []
    for row in rows:
        ratios = row.by_round(results)
        lines.append(
            [row.title, *_spread(ratios), row.verdict(row.must, ratios), row.verdict(row.aim, ratios)]
        )
    return _table(titles, lines, numeric=titles[1:4])


def against_baselines(results: Results) -> str:
    titles = "Figure", "Baseline", "Its median", "The checkout's", "Median ratio", "Range", "Rounds"
    lines = []
    for workload, baseline in dict.fromkeys(run[:2] for run in results.every_run() if run[1] not in SYSTEMS):
        for figure, (unit, form) in COMPARED.items():
            with suppress(NotMeasured):
                ratios = results.ratios(figure, (workload, CHECKOUT), (workload, baseline))
                medians = [
                    form.format(results.median(workload, each, figure)) for each in (baseline, CHECKOUT)
                ]
                lines.append([f"`{workload}`: {unit}", baseline, *medians, *_spread(ratios)])
    return _table(titles, lines, numeric=titles[2:]) if lines else "No other revision was measured."


def _spread(ratios: list[float]) -> list[str]:
    if not ratios:
        return ["", "", ""]
    return [f"{median(ratios):,.2f}x", f"{min(ratios):,.2f} to {max(ratios):,.2f}", str(len(ratios))]


def _table(titles: Sequence[str], lines: list[list[str]], numeric: Sequence[str]) -> str:
    return markdown({title: [line[index] for line in lines] for index, title in enumerate(titles)}, numeric)
