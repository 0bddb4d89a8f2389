"""Stores outcomes. Each applies only to a job that still runs under its fence and token."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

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
    outcomes = sorted(outcomes, key=lambda outcome: outcome.id.bytes)
    if done := [outcome for outcome in outcomes if outcome.kind == "done"]:
        ids, fences, tokens, _, results, errors, _ = zip(*done, strict=True)
        [(finished.stored["done"],)] = await database.fetch(
            "finish_done", ids=ids, fences=fences, tokens=tokens, results=results, errors=errors
        )
    if len(done) < len(outcomes):
        others = [outcome for outcome in outcomes if outcome.kind != "done"]
        ids, fences, tokens, kinds, _, errors, delays = zip(*others, strict=True)
        for kind, status, queue, urgency, run_at in await database.fetch(
            "finish_otherwise",
            ids=ids,
            fences=fences,
            tokens=tokens,
            kinds=kinds,
            errors=errors,
            delays=delays,
        ):
            finished.stored[kind if status == "waiting" else status] += 1
            if status == "waiting":
                finished.waiting.add(Lane(queue, urgency), run_at)
    finished.stale = len(outcomes) - finished.stored.total()
    return finished
