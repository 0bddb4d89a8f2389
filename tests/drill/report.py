"""Turns a drill's evidence into a verdict, and a table with a row for each kind of fault."""

from collections import Counter, defaultdict

from tests.drill import checker, delays, records
from tests.drill.checker import ALLOWED, BREACHES
from tests.drill.evidence import Evidence
from tests.drill.faults import CATALOGUE
from tests.drill.faults.catalogue import WORK

_CALM = "(no fault)"
_AFTERMATH = 2.0


class Report:
    def __init__(self, folder):
        self.evidence = evidence = Evidence(records.read(folder))
        self.findings = checker.check(evidence)
        self.counts = Counter(finding.kind for finding in self.findings)
        self.jobs = len({answer.id for answer in evidence.acknowledged})
        self.slots = sum(int((s.until - s.first) // s.every) + 1 for s in evidence.schedules)
        self.faults = defaultdict(list)
        for fault, measured in zip(evidence.faults, delays.measure(evidence), strict=True):
            self.faults[fault.name].append((fault, measured))

    @property
    def problems(self):
        """Whatever makes the drill fail."""
        breaches = [
            f"{finding.kind}: {finding.detail}" for finding in self.findings if finding.kind in BREACHES
        ]
        return breaches + [f"surprise: {surprise.what}" for surprise in self.evidence.surprises]

    def markdown(self):
        evidence, kinds = self.evidence, (*BREACHES, *ALLOWED)
        cancels = sum(cancel.acknowledged is not None for cancel in evidence.cancels.values())
        moves = sum(move.acknowledged is not None for move in evidence.moves.values())
        blamed = Counter((self._blame(finding.at), finding.kind) for finding in self.findings)
        head = [
            "Fault",
            "Times",
            "In flight",
            *map(str.capitalize, kinds),
            "Recovery",
            "Start",
            "Restart",
            "Promise",
        ]
        rows = [
            [name, *self._occurrences(name), *(blamed[name, kind] for kind in kinds), *self._times(name)]
            for name in CATALOGUE
            if name in self.faults
        ]
        rows.append([_CALM, "", "", *(blamed[_CALM, kind] for kind in kinds), "", "", "", ""])
        rows.append(
            ["**All**", len(evidence.faults), "", *(self.counts[kind] for kind in kinds), "", "", "", ""]
        )
        breaches = sum(self.counts[kind] for kind in BREACHES)
        return (
            f"{self.jobs:,} jobs, {cancels:,} cancels and {moves:,} moves were acknowledged, "
            f"{self.slots:,} slots fell due, and handlers were called {len(evidence.began):,} times "
            f"under {len(evidence.faults)} faults.\nBreaches of promises 1 to 5: **{breaches:,}**. "
            f"Crashes, wrong answers and failures to recover: **{len(evidence.surprises):,}**.\n\n"
            f"{_table(head, rows)}"
        )

    def _blame(self, at):
        """Of faults that overlap, one of executors or Postgres is the likelier cause, then the latest."""
        near = [fault for fault in self.evidence.faults if fault.began <= at <= fault.recovered + _AFTERMATH]
        likeliest = max(
            near, key=lambda fault: (CATALOGUE[fault.name].track == WORK, fault.began), default=None
        )
        return likeliest.name if likeliest else _CALM

    def _occurrences(self, name):
        return len(self.faults[name]), sum(measured.running > 0 for _, measured in self.faults[name])

    def _times(self, name):
        recovery = max(fault.recovered - fault.healed for fault, _ in self.faults[name])
        worst = {}
        for wait in delays.PROMISED:
            waits = [getattr(measured, wait) for _, measured in self.faults[name]]
            worst[wait] = max((length for length in waits if length is not None), default=None)
        verdict = ""
        if wait := CATALOGUE[name].promise:
            bound = delays.PROMISED[wait]
            kept = "not measured" if worst[wait] is None else "kept" if worst[wait] <= bound else "**missed**"
            verdict = f"{wait} in {bound:g} s: {kept}"
        return *(
            "" if length is None else f"{length:.1f} s" for length in (recovery, *worst.values())
        ), verdict


def _table(head, rows):
    cells = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in (head, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    is_text = [index in (0, len(head) - 1) for index in range(len(head))]
    cells.insert(
        1,
        [
            "-" * width if text else "-" * (width - 1) + ":"
            for width, text in zip(widths, is_text, strict=True)
        ],
    )
    lines = (
        " | ".join(
            cell.ljust(width) if text else cell.rjust(width)
            for cell, width, text in zip(row, widths, is_text, strict=True)
        )
        for row in cells
    )
    return "".join(f"| {line} |\n" for line in lines)
