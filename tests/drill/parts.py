"""The long drill runs in parts, each on an installation of its own. Each is saved and judged as it ends."""

import dataclasses
import gc
import json
import math
import time
from collections import Counter

import uvloop

from tests.drill.faults import CATALOGUE
from tests.drill.report import Report, summary
from tests.drill.run import run


def run_each(plan, shapes, folder, setup, source=()):
    """Each shape is a number of databases and one of brokers. Yields each part's folder as it ends.

    Time that one does not use goes to the next.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "drill.json").write_text(json.dumps({"setup": setup, "parts": len(shapes)}))
    deadline = time.monotonic() + 60 * plan.minutes
    for index, (count, brokers) in enumerate(shapes):
        began, part = time.monotonic(), folder / f"part-{index + 1}"
        share = dataclasses.replace(
            plan,
            seed=plan.seed + index,
            databases=count,
            brokers=brokers,
            names=[name for name in plan.names if CATALOGUE[name].brokers <= brokers],
            jobs=math.ceil(plan.jobs / len(shapes)),
            faults=math.ceil(plan.faults / len(shapes)),
            minutes=(deadline - began) / 60 / (len(shapes) - index),
        )
        uvloop.run(run(share, part, source))
        on = "one database" if count == 1 else f"{count} databases"
        kafka = {0: "no Kafka", 1: "one broker"}.get(brokers, f"{brokers} brokers")
        (part / "took.txt").write_text(f"{(time.monotonic() - began) / 60:.1f} minutes on {on} with {kafka}")
        yield part


def finished(folder):
    return [path.parent for path in sorted(folder.glob("part-*/took.txt"))]


class Whole:
    """The one report of the parts that have ended. It keeps none of their evidence, which takes gigabytes."""

    def __init__(self, folder):
        self._folder = folder
        self._tally, self._shortfalls, self._took, self._sections = Counter(), [], [], []

    @property
    def has_failed(self):
        return bool(self._lacking()) or any(self._tally[name] for name in ("breaches", "surprises", "misses"))

    def add(self, part):
        """Judges it, and gives what there is to say of it."""
        gc.disable()  # Millions of records, and no cycles.
        try:
            report = Report(part)
            self._tally.update(report.tally())
            self._took.append((part / "took.txt").read_text())
            name = part.name.replace("-", " ")
            self._shortfalls += [f"{lacking} in {name}" for lacking in report.shortfalls]
            self._sections.append(f"### {name.capitalize()}: {self._took[-1]}\n\n{report.markdown()}")
            (part / "report.md").write_text("\n".join([self._sections[-1], *report.problems, *report.late]))
            return "\n".join(["", self._sections[-1], *report.problems[:30], *report.late[:30], ""])
        finally:
            gc.enable()

    def summary(self):
        took = ", and then ".join(self._took)
        return f"{self._asked()['setup']}\nIt ran for {took}.\n\n{summary(self._tally, self._lacking())}"

    def markdown(self):
        return "\n".join([self.summary(), *self._sections])

    def _asked(self):
        return json.loads((self._folder / "drill.json").read_text())

    def _lacking(self):
        had, wanted = len(self._took), self._asked()["parts"]
        return self._shortfalls + [f"{had} of {wanted} parts"] * (had < wanted)
