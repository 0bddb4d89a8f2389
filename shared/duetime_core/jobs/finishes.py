"""Stores outcomes. Each applies only to a job that still runs under its fence and token."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from operator import attrgetter
from typing import NamedTuple
from uuid import UUID

from msgspec.structs import astuple

from duetime._wire.lanes import Lane
from duetime_core.db.database import Fetcher, Row
from duetime_core.db.notices import Due
from duetime_core.jobs import chains
from duetime_core.jobs.heads import Heads
from duetime_core.jobs.outcomes import Outcome

_ALIKE = attrgetter("fence", "token", "result", "error")
_IS_PLAIN = attrgetter("plain")


class Death(NamedTuple):
    id: UUID
    type: str
    error: str


@dataclass(slots=True)
class Finished:
    by_type: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """By outcome, queue and type. The outcome is the job's final status, or the kind where it waits again."""
    by_owner: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By outcome and owner."""
    waiting: Due = field(default_factory=Due)
    deaths: list[Death] = field(default_factory=list)
    stale: int = 0
    heads: Heads = field(default_factory=Heads)
    freed: set[str] = field(default_factory=set)
    """The types whose limits got a permit back."""

    def count(self, outcome: str, job: Row, number: int = 1) -> None:
        self.by_type[outcome, job["queue"], job["type"]] += number
        self.by_owner[outcome, job["owner"]] += number
        if job.get("admitted"):
            self.freed.add(job["type"])

    @property
    def stored(self) -> Counter[str]:
        """The counts by outcome, summed over queues and types."""
        stored: Counter[str] = Counter()
        for (outcome, _, _), count in self.by_type.items():
            stored[outcome] += count
        return stored


async def finish(database: Fetcher, outcomes: Sequence[Outcome]) -> Finished:
    """Sending an outcome twice is harmless: the second counts as stale."""
    finished = Finished()
    # Statements that lock their rows in one order cannot deadlock each other.
    outcomes = sorted(outcomes, key=attrgetter("id.bytes"))
    if unkept := [outcome.id for outcome in outcomes if outcome.error and outcome.kind == "done"]:
        outcomes = await chains.stop_without_result(database, outcomes, unkept)
    if done := [outcome for outcome in outcomes if outcome.kind == "done"]:
        rows = await _finish_done(database, done)
        for row in rows:
            finished.count("done", row, row["count"])
        if rows and "new_heads" in (row := rows[0]):
            finished.heads = Heads(row["new_heads"])
            for lane in row["next_lanes"] or ():
                finished.waiting.add(Lane(*lane.split(".")), row["at"])
    if len(done) < len(outcomes):
        others = [outcome for outcome in outcomes if outcome.kind != "done"]
        if holding := [outcome for outcome in others if outcome.kind == "snoozed_limit"]:
            await _hold_limits(database, holding)
        for row in await _finish_otherwise(database, others):
            status = row["status"]
            finished.count(row["outcome"] if status == "waiting" else status, row, row["count"])
            if status == "waiting":
                finished.waiting.add(Lane(row["queue"], row["urgency"]), row["run_at"])
            elif status == "dead":
                finished.deaths.append(Death(row["dead_id"], row["type"], row["error"] or ""))
    finished.stale = len(outcomes) - finished.by_type.total()
    return finished


async def _finish_done(database: Fetcher, outcomes: list[Outcome]) -> list[Row]:
    runs = [(*alike, len(list(run))) for alike, run in groupby(outcomes, _ALIKE)]
    fences, tokens, results, errors, lengths = zip(*runs, strict=True)
    return await database.fetch(
        "finish_done" if all(map(_IS_PLAIN, outcomes)) else "finish_done_and_follow",
        ids=[outcome.id for outcome in outcomes],
        lasts=list(accumulate(lengths)),
        fences=fences,
        tokens=tokens,
        results=results,
        errors=errors if any(errors) else [],  # `unnest` pads a short array with nulls.
    )


async def _hold_limits(database: Fetcher, outcomes: list[Outcome]) -> None:
    ids, tokens, delays = zip(*map(attrgetter("id", "token", "delay"), outcomes), strict=True)
    await database.fetch("hold_limits_of", ids=ids, tokens=tokens, delays=delays)


async def _finish_otherwise(database: Fetcher, outcomes: list[Outcome]) -> list[Row]:
    ids, fences, tokens, kinds, _, errors, delays, _ = zip(*map(astuple, outcomes), strict=True)
    return await database.fetch(
        "finish_otherwise", ids=ids, fences=fences, tokens=tokens, kinds=kinds, errors=errors, delays=delays
    )
