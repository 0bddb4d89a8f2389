"""Duetime's figures beside its peers', each with the ratio to the peer that did best against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.harness.results import Results
from benchmarks.report.ratios import Ratio
from benchmarks.report.tables import Row, cell, markdown
from benchmarks.systems.catalogue import CHECKOUT, SYSTEMS


@dataclass(frozen=True)
class Comparison:
    row: Row
    # A short table has the leading rows, and any other in which Duetime is behind.
    leading: bool = False
    less_is_better: bool = False
    # The system that stands for Duetime.
    ours: str = CHECKOUT

    def against_best(self, results: Results, peers: Sequence[str]) -> tuple[str, bool]:
        """The text for the table, and whether Duetime is behind."""
        workload, figure = self.row.workload, self.row.figure
        pairs = {peer: Ratio("", (workload, self.ours), (workload, peer), figure=figure) for peer in peers}
        measured = {peer: ratios for peer, pair in pairs.items() if (ratios := pair.by_round(results))}
        if not measured:
            return "", False
        best = (max if self.less_is_better else min)(measured, key=lambda peer: median(measured[peer]))
        ratios = measured[best]
        behind = median(ratios) > 1 if self.less_is_better else median(ratios) < 1
        spread = f"{min(ratios):,.2f} to {max(ratios):,.2f}" if len(ratios) > 1 else "one round"
        return (
            f"{'**Behind:** ' if behind else ''}{median(ratios):,.2f}x {SYSTEMS[best].title}'s ({spread})",
            behind,
        )


def standings(
    results: Results,
    rows: Sequence[Comparison],
    own: Sequence[str],
    peers: Sequence[str],
    short: bool = False,
) -> str:
    """`own` are Duetime's columns. In a short table there is one, for whichever system stands for Duetime."""
    titles = [SYSTEMS[system].title for system in (*own, *peers)]
    lines = []
    for each in rows:
        ratio, behind = each.against_best(results, peers)
        cells = [cell(results, each.row, system) for system in (*([each.ours] if short else own), *peers)]
        if any(cells) and (each.leading or behind or not short):
            lines.append([each.row.title, *cells, ratio])
    if not lines:
        return ""
    headings = "Workload", *titles, "Against the best peer"
    return markdown({title: [line[index] for line in lines] for index, title in enumerate(headings)}, titles)
