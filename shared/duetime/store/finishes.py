"""Stores outcomes. Each applies only to a job that still runs under its fence and token."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from operator import attrgetter

from msgspec.structs import astuple

from duetime.model.lanes import Lane
from duetime.model.outcomes import Outcome
from duetime.store.database import Fetcher, Row
from duetime.store.notices import Due

_ALIKE = attrgetter("fence", "token", "result", "error")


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
        finished.stored["done"] = await _finish_done(database, done)
    if len(done) < len(outcomes):
        others = [outcome for outcome in outcomes if outcome.kind != "done"]
        for kind, status, queue, urgency, run_at in await _finish_otherwise(database, others):
            finished.stored[kind if status == "waiting" else status] += 1
            if status == "waiting":
                finished.waiting.add(Lane(queue, urgency), run_at)
    finished.stale = len(outcomes) - finished.stored.total()
    return finished


async def _finish_done(database: Fetcher, outcomes: list[Outcome]) -> int:
    runs = [(*alike, len(list(run))) for alike, run in groupby(outcomes, _ALIKE)]
    fences, tokens, results, errors, lengths = zip(*runs, strict=True)
    rows = await database.fetch(
        "finish_done",
        ids=[outcome.id for outcome in outcomes],
        lasts=list(accumulate(lengths)),
        fences=fences,
        tokens=tokens,
        results=results,
        errors=errors if any(errors) else [],  # `unnest` pads a short array with nulls.
    )
    return int(rows[0][0])


async def _finish_otherwise(database: Fetcher, outcomes: list[Outcome]) -> list[Row]:
    ids, fences, tokens, kinds, _, errors, delays = zip(*map(astuple, outcomes), strict=True)
    return await database.fetch(
        "finish_otherwise", ids=ids, fences=fences, tokens=tokens, kinds=kinds, errors=errors, delays=delays
    )
