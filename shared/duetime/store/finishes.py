"""Stores outcomes. Each applies only to a job that still runs under its fence and token."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from duetime.model.lanes import Lane
from duetime.model.outcomes import Outcome
from duetime.store.database import Fetcher
from duetime.store.notices import Due


@dataclass(slots=True)
class Finished:
    stored: Counter[str] = field(default_factory=Counter)
    """By the job's final status, or by the outcome's kind where it waits again."""
    waiting: Due = field(default_factory=Due)
    stale: int = 0


async def finish(database: Fetcher, outcomes: Sequence[Outcome]) -> Finished:
    """Sending an outcome twice is harmless: the second counts as stale."""
    finished = Finished()
    # Statements that lock their rows in one order cannot deadlock each other.
    outcomes = sorted(outcomes, key=attrgetter("id.bytes"))
    if done := [outcome for outcome in outcomes if outcome.kind == "done"]:
        rows = await database.fetch("finish_done", **_columns(done))
        finished.stored["done"] = rows[0][0]
    if len(done) < len(outcomes):
        others = [outcome for outcome in outcomes if outcome.kind != "done"]
        kinds, delays = [outcome.kind for outcome in others], [outcome.delay for outcome in others]
        rows = await database.fetch("finish_otherwise", kinds=kinds, delays=delays, **_columns(others))
        for kind, status, queue, urgency, run_at in rows:
            finished.stored[kind if status == "waiting" else status] += 1
            if status == "waiting":
                finished.waiting.add(Lane(queue, urgency), run_at)
    finished.stale = len(outcomes) - finished.stored.total()
    return finished


def _columns(outcomes: list[Outcome]) -> dict[str, object]:
    """`unnest` pads a short array with nulls, so one that has nothing else need not be sent."""
    results, errors = [outcome.result for outcome in outcomes], [outcome.error for outcome in outcomes]
    return {
        "ids": [outcome.id for outcome in outcomes],
        "fences": [outcome.fence for outcome in outcomes],
        "tokens": [outcome.token for outcome in outcomes],
        "results": results if any(results) else [],
        "errors": errors if any(errors) else [],
    }
