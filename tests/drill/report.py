"""Turns a drill's evidence into a verdict, and a table with a row for each kind of fault."""

import statistics
from collections import Counter, defaultdict
from datetime import UTC, datetime

from tests.drill import checker, delays, records
from tests.drill.evidence import Evidence
from tests.drill.findings import BREACHES, COLUMNS
from tests.drill.terms import LOSE_EXECUTORS, PROMISED, WATCHDOG_STATUS

_CALM = "(no fault)"
_AFTERMATH = 2.0
_NEAREST_TO_JOBS = ("executor-", "postgres-", "commit-", "handler-", "bad-job-")
_SUMMARY = """\
{jobs:,} jobs, {cancels:,} cancels, {interrupts:,} interrupts and {moves:,} moves were acknowledged.
Of the jobs, {resent:,} had to be sent again with their keys, {limited:,} had a limit and {ordered:,} a sequence.
{barred:,} waited for a dead head, a hold or a paused group.
{counting:,} raised a counter with `job.complete`, which reached {counted:,}.
There were {debounced:,} debounced submits in {bursts:,} bursts, {batches:,} batches, and {steps:,} steps of chains.
{slots:,} slots fell due, and handlers were called {calls:,} times under {faults:,} faults.
On average the machine was {load:.0%} busy.
Breaches of promises 1 to 5 and 7 or of the rules for such work, and harm by one job to another: **{breaches:,}**.
Crashes, wrong answers and failures to recover: **{surprises:,}**.
Waits that were longer than promise 6 allows: **{late:,}**.
Kinds of fault under which it was missed or not measured, counted in each part: **{misses:,}**.
"""


class Report:
    def __init__(self, folder):
        self.evidence = evidence = Evidence(records.read(folder))
        self.findings = checker.check(evidence)
        self.counts = Counter(finding.kind for finding in self.findings)
        self.jobs = len({answer.id for answer in evidence.acknowledged})
        self.slots = sum(int((s.until - s.first) // s.every) + 1 for s in evidence.schedules)
        self.faults = defaultdict(list)
        around_faults, self._calm, self._late = delays.measure(evidence)
        for fault, measured in zip(evidence.faults, around_faults, strict=True):
            self.faults[fault.name].append((fault, measured))

    @property
    def problems(self):
        """Whatever makes any drill fail, on any machine."""
        breaches = [
            f"{finding.kind}: {finding.detail}" for finding in self.findings if finding.kind in BREACHES
        ]
        return breaches + [f"surprise: {surprise.what}" for surprise in self.evidence.surprises]

    @property
    def misses(self):
        """Where the sixth promise was missed, or went untested."""
        verdicts = {name: self._verdict(name) for name in (*self.faults, _CALM)}
        return [f"{name}: {verdict}" for name, verdict in verdicts.items() if verdict not in ("kept", "")]

    @property
    def late(self):
        """The longest wait of each run of those that missed the sixth promise, with what went on meanwhile."""
        runs = []
        for wait in self._late:
            if not runs or wait.since > runs[-1][-1].until:
                runs.append([])
            runs[-1].append(wait)
        return [
            self._describe(max(run, key=lambda wait: wait.length - PROMISED[wait.kind]), len(run))
            for run in runs
        ]

    @property
    def shortfalls(self):
        """Where the drill had less than it set out to."""
        counts = []
        for goal in self.evidence.goals:
            counts += [("jobs", self.jobs, goal.jobs), ("faults", len(self.evidence.faults), goal.faults)]
            counts += [(f"{name} in flight", self._in_flight(name), goal.each) for name in goal.names]
        return [f"{had:,} of {wanted:,} {what}" for what, had, wanted in counts if had < wanted]

    def tally(self):
        """The numbers of the summary. Those of a drill's parts add up."""
        evidence, sent = self.evidence, self.evidence.sent.values()
        batches = sum(follows.in_batch for follows in evidence.follows)
        return Counter(
            jobs=self.jobs,
            resent=evidence.resent,
            cancels=sum(cancel.acknowledged is not None for cancel in evidence.cancels.values()),
            interrupts=len(evidence.interrupts),
            moves=sum(move.acknowledged is not None for move in evidence.moves.values()),
            limited=sum(bool(job.limit) for job in sent),
            ordered=sum(bool(job.sequence) for job in sent),
            barred=sum(len(barred.serials) for barred in evidence.barred),
            counting=sum(job.counts for job in sent),
            counted=sum(map(len, evidence.counted.values())),
            debounced=len(evidence.debounced),
            bursts=len({submit.key for submit in evidence.debounced}),
            batches=batches,
            steps=len(evidence.follows) - batches,
            slots=self.slots,
            calls=len(evidence.began),
            faults=len(evidence.faults),
            busy=sum(each.share for each in evidence.busy),
            seconds=len(evidence.busy),
            breaches=sum(self.counts[kind] for kind in BREACHES),
            surprises=len(evidence.surprises),
            late=len(self._late),
            misses=len(self.misses),
        )

    def markdown(self):
        evidence, kinds = self.evidence, COLUMNS
        column = {kind: heading for heading, kinds in COLUMNS.items() for kind in kinds}
        blamed = Counter((self._blame(finding.at), column[finding.kind]) for finding in self.findings)
        head = [
            "Fault",
            "Times",
            "In flight",
            *map(str.capitalize, kinds),
            "Recovery",
            "Start",
            "Restart",
            "Alone",
            "Judged",
            "Promise",
        ]
        rows = [
            [
                name,
                len(self.faults[name]),
                self._in_flight(name),
                *(blamed[name, kind] for kind in kinds),
                *self._times(name),
                *self._promise(name),
            ]
            for name in sorted(self.faults)
        ]
        calm = [*(blamed[_CALM, kind] for kind in kinds), *self._times(_CALM), *self._promise(_CALM)]
        rows.append([_CALM, "", "", *calm])
        totals = [sum(self.counts[kind] for kind in each) for each in COLUMNS.values()]
        rows.append(["**All**", len(evidence.faults), "", *totals, *[""] * 6])
        exits = f"Exits that the drill did not ask for: {self._exits() or 'none'}."
        return f"{summary(self.tally(), self.shortfalls)}{exits}\n\n{_table(head, rows)}"

    def _describe(self, wait, count):
        evidence = self.evidence
        faults = [
            f.name for f in evidence.faults if f.began < wait.until and wait.since < f.recovered + _AFTERMATH
        ]
        busy = [each.share for each in evidence.busy if wait.since < each.at < wait.until + 1]
        machine = f" The machine was {statistics.mean(busy):.0%} busy." if busy else ""
        return (
            f"late: Job {wait.id} of database {wait.database + 1} waited {wait.length:.1f} s to {wait.kind}, "
            f"until {datetime.fromtimestamp(wait.until, UTC):%H:%M:%S} UTC, under {', '.join(faults) or 'no fault'}. "
            f"Late with it: {count - 1:,}.{machine}"
        )

    def _blame(self, at):
        """Of faults that overlap, one of executors or Postgres is the likelier cause, then the latest."""
        near = [fault for fault in self.evidence.faults if fault.began <= at <= fault.recovered + _AFTERMATH]
        likeliest = max(
            near, key=lambda fault: (fault.name.startswith(_NEAREST_TO_JOBS), fault.began), default=None
        )
        return likeliest.name if likeliest else _CALM

    def _exits(self):
        lives = [life for life in self.evidence.lives if life.status is not None or life.replaced]
        counts = Counter(f"{life.service} {_ending(life)}" for life in lives)
        return "; ".join(f"{ending}, {count}" for ending, count in sorted(counts.items()))

    def _in_flight(self, name):
        return sum(measured.running > 0 for _, measured in self.faults.get(name, ()))

    def _measured(self, name):
        return [self._calm] if name == _CALM else [measured for _, measured in self.faults[name]]

    def _longest(self, name, wait):
        waits = [getattr(measured, wait) for measured in self._measured(name)]
        return max((longest for judged, longest in waits if judged), default=None)

    def _times(self, name):
        recovery = max(
            (fault.recovered - fault.healed for fault, _ in self.faults.get(name, ())), default=None
        )
        lengths = recovery, *(self._longest(name, wait) for wait in PROMISED)
        return ["" if length is None else f"{length:.1f} s" for length in lengths]

    def _promise(self, name):
        judged = sum(measured.start.judged + measured.restart.judged for measured in self._measured(name))
        return "" if name == _CALM else self._alone(name), judged, self._verdict(name)

    def _alone(self, name):
        return sum(
            measured.alone
            and measured.start.judged > 0
            and (measured.restart.judged > 0 or name not in LOSE_EXECUTORS)
            and measured.databases == set(self.evidence.databases)
            for measured in self._measured(name)
        )

    def _verdict(self, name):
        """A clipped wait can show a miss. Only a fault with no outage beside it can show the promise kept."""
        missed = [
            f"{wait} in {bound:g} s"
            for wait, bound in PROMISED.items()
            if (self._longest(name, wait) or 0) > bound
        ]
        if missed:
            return f"**missed**: {', '.join(missed)}"
        if self._alone(name):
            return "kept"
        return "" if name == _CALM else "**not measured**"


def summary(tally, shortfalls):
    """The verdict in a few lines, as the manual shows it."""
    short = f"**The drill fell short:** {'; '.join(shortfalls)}.\n" if shortfalls else ""
    return _SUMMARY.format(**tally, load=tally["busy"] / (tally["seconds"] or 1)) + short


def _ending(life):
    if life.replaced:
        return "replaced by its supervisor"
    early = "" if life.served else " before serving"
    if life.status < 0:
        return f"by signal {-life.status}{early}"
    return f"with status {life.status}{' (the watchdog)' if life.status == WATCHDOG_STATUS else ''}{early}"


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
