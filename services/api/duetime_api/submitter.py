"""Stores new jobs. Single posts that arrive together share one insert and one commit."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from operator import attrgetter
from typing import TypeVar
from uuid import UUID

from duetime._wire.ids import SHARDS
from duetime._wire.jobs import NewJob
from duetime._wire.lanes import Lane, Urgency
from duetime.errors import Unavailable
from duetime_api import metrics
from duetime_api.debouncer import Debouncer
from duetime_api.hinter import Hinter
from duetime_core.batches import joining
from duetime_core.db.cluster import Store
from duetime_core.db.database import Database
from duetime_core.db.notices import SOON, Due, Notifier
from duetime_core.hints import messages
from duetime_core.hints.publisher import Publisher
from duetime_core.jobs import auto_keys, submit
from duetime_core.jobs.submit import IN_HALVES, Placed, Submitted
from duetime_core.runtime.batcher import Batcher
from duetime_core.runtime.loops import Loops

T = TypeVar("T")

_GROUP = 250
_PATIENCE = 0.05
_KEY_WAIT = 10.0
_batch = attrgetter("job.batch")
_debounce = attrgetter("debounce")
_membership = attrgetter("batch", "added_by")
_lane_and_time = attrgetter("job.work.queue", "job.work.urgency", "job.due.at", "job.due.delay")

_Timing = tuple[str, Urgency, datetime | None, timedelta]
Pending = tuple[Placed, asyncio.Future[Submitted]]


class Submitter:
    def __init__(
        self, store: Store, notifiers: dict[Database, Notifier], publisher: Publisher | None = None
    ) -> None:
        self._store, self._notifiers = store, notifiers
        self._hinters = {database: Hinter(database, publisher) for database in store.databases}
        self._debouncer = Debouncer(store, notifiers)
        self._batchers = {
            database: Batcher(partial(self._write_group, database), _fail, most=_GROUP)
            for database in store.databases
        }

    def start(self, loops: Loops) -> None:
        for database, batcher in self._batchers.items():
            batcher.start(loops, f"submit {database.name}")
            self._hinters[database].start(loops)
        self._debouncer.start(loops)

    async def stop(self) -> None:
        await asyncio.gather(*(hinter.emptied() for hinter in self._hinters.values()))

    async def one(self, job: NewJob, request: bytes | None = None) -> Submitted:
        """`request` is the digest of an automatic key."""
        if request:
            [placed] = auto_keys.place([job], request)
        elif (shard := job.shard()) is not None:
            placed = Placed(job, shard)
        else:
            return await self._anywhere(lambda shards: self._write_with_others(Placed(job, next(shards))))
        answer = await self._write_with_others(placed)
        if job.debounce:
            await self._debouncer.join([job], [answer])
        return answer

    async def many(self, jobs: list[NewJob], request: bytes | None = None) -> list[Submitted]:
        if request:
            answers = await self._write_placed(auto_keys.place(jobs, request), _share_a_fate(jobs))
        else:
            answers = await self._write_many(jobs)
        if any(map(_debounce, jobs)):
            await self._debouncer.join(jobs, answers)
        return answers

    async def alike(self, job: NewJob, payloads: list[str], request: bytes | None = None) -> list[Submitted]:
        """As `many`, for a job with each of the payloads. It may have no key, sequence or debounce."""
        if request:
            halves = auto_keys.place_alike(job, payloads, request)
            written = await asyncio.gather(*(self._write_alone([half]) for half in halves))
        else:
            written = [
                await self._anywhere(
                    lambda shards: self._write_alone([Placed(job, next(shards), None, payloads)])
                )
            ]
        return [Submitted(id, answer.outcome, answer.now) for [answer] in written for id in answer.ids()]

    async def _write_many(self, jobs: list[NewJob]) -> list[Submitted]:
        """Jobs without a key are one commit. Those with keys may be several, and then go first: if one of
        those fails, sending them all again is safe. Jobs with a sequence go with the latter, to their shard.
        """
        keyed = {index: shard for index, job in enumerate(jobs) if (shard := job.shard()) is not None}
        may_split = all(jobs[index].key for index in keyed) and _share_a_fate(jobs)
        if len(self._batchers) == 1 and (len(keyed) < IN_HALVES or not may_split):
            return await self._write_alone(_place(jobs, self._store.any_shards())) if jobs else []
        placed = [Placed(jobs[index], shard) for index, shard in keyed.items()]
        answers = dict(zip(keyed, await self._write_placed(placed, may_split), strict=True))
        if rest := {index: job for index, job in enumerate(jobs) if index not in keyed}:
            written = await self._anywhere(lambda shards: self._write_alone(_place(rest.values(), shards)))
            answers.update(zip(rest, written, strict=True))
        return [answers[index] for index in range(len(jobs))]

    async def _write_placed(self, placed: list[Placed], may_split: bool) -> list[Submitted]:
        """One commit in each database, or two at once if they are many and `may_split`."""
        shards = [each.shard for each in placed]
        groups = [
            half
            for group in self._store.group(range(len(placed)), shards.__getitem__).values()
            for half in (_halves(group, shards) if may_split else [group])
        ]
        writes = [self._write_alone([placed[index] for index in group]) for group in groups]
        answers: dict[int, Submitted] = {}
        for group, written in zip(groups, await asyncio.gather(*writes), strict=True):
            answers.update(zip(group, written, strict=True))
        return [answers[index] for index in range(len(placed))]

    async def _anywhere(self, write: Callable[[Iterator[int]], Awaitable[T]]) -> T:
        """Stores jobs that have no key in any database.

        It tries the next one only if the last certainly stored nothing.
        """
        tried: list[Database] = []
        while True:
            shards = self._store.any_shards(avoid=tried)
            first = next(shards)
            tried.append(self._store.for_shard(first))
            try:
                return await write(itertools.chain([first], shards))
            except Unavailable as error:
                if not submit.stored_nothing(error) or len(tried) == len(self._batchers):
                    raise

    async def _write_with_others(self, placed: Placed) -> Submitted:
        if placed.job.batch:  # Its batch may refuse it, which must not fail the others.
            return (await self._write_alone([placed]))[0]
        answer: asyncio.Future[Submitted] = asyncio.get_running_loop().create_future()
        self._batchers[self._store.for_shard(placed.shard)].add((placed, answer))
        try:
            return await answer
        except Unavailable as error:
            if not submit.is_key_wait(error):
                raise
        return (await self._write_alone([placed]))[0]

    async def _write_group(self, database: Database, group: list[Pending]) -> None:
        try:
            answers = await self._write(database, [placed for placed, _ in group])
        except Unavailable as error:  # It may have committed, so the batcher must not try again.
            for pending in group:
                _fail(pending, error)
            return
        for (_, future), answer in zip(group, answers, strict=True):
            if not future.done():
                future.set_result(answer)

    async def _write_alone(self, placed: list[Placed]) -> list[Submitted]:
        """Waits for a key that an open transaction holds, without holding a connection meanwhile."""
        database = self._store.for_shard(placed[0].shard)
        give_up = time.monotonic() + _KEY_WAIT
        while True:
            try:
                return await self._write(database, placed)
            except Unavailable as error:
                if not submit.is_key_wait(error) or time.monotonic() > give_up:
                    raise
            await asyncio.sleep(4 * _PATIENCE)

    async def _write(self, database: Database, placed: list[Placed]) -> list[Submitted]:
        try:
            return await self._insert(database, placed)
        except Exception as error:
            # If none was stored earlier, two tries of one request are in this group, and the batcher parts them.
            if not (
                auto_keys.is_repeat(error) and (known := await auto_keys.stored_earlier(database, placed))
            ):
                raise
        rest = [each for index, each in enumerate(placed) if index not in known]
        made = iter(await self._write(database, rest) if rest else [])
        return [known.get(index) or next(made) for index in range(len(placed))]

    async def _insert(self, database: Database, placed: list[Placed]) -> list[Submitted]:
        timings, now = list(map(_lane_and_time, placed)), database.clock.now()
        # This clock may be a little behind the database's, which alone decides what is due.
        lanes = {
            Lane(queue, urgency)
            for queue, urgency, at, delay in set(timings)
            if (at or now) + delay <= now + SOON
        }
        claim = bool(lanes) and self._hinters[database].may_claim(lanes)
        if any(map(_batch, placed)):
            answers = await joining.submit(self._store, database, placed, patience=_PATIENCE, claim=claim)
        else:
            answers = await submit.submit(database, placed, patience=_PATIENCE, claim=claim)
        self._announce(database, timings, answers)
        return answers

    def _announce(self, database: Database, timings: list[_Timing], answers: list[Submitted]) -> None:
        """A job whose hint is published here needs no NOTIFY."""
        hinter, now, due = self._hinters[database], answers[0].now, Due()
        created: defaultdict[tuple[_Timing, bool], list[UUID]] = defaultdict(list)
        for timing, answer in zip(timings, answers, strict=True):
            if answer.outcome == "created":
                created[timing, answer.claimed] += answer.ids()
        for ((queue, urgency, at, delay), claimed), ids in created.items():
            lane, run_at = Lane(queue, urgency), (at or now) + delay
            if claimed and hinter.publisher:
                hinter.add(lane, messages.encode_many([id.bytes for id in ids], run_at.timestamp()))
            else:
                due.add(lane, run_at)
        self._notifiers[database].tell(due)
        metrics.submitted.inc(sum(map(len, created.values())))


def _share_a_fate(jobs: list[NewJob]) -> bool:
    """Otherwise a closed batch could refuse one half of the jobs while the other is stored."""
    return len(set(map(_membership, jobs))) <= 1


def _halves(group: list[int], shards: list[int]) -> list[list[int]]:
    """The split is by shard, which keeps the jobs of one key or sequence together and in order."""
    if len(group) < IN_HALVES:
        return [group]
    halves = [[index for index in group if (shards[index] < SHARDS // 2) == lower] for lower in (True, False)]
    return [half for half in halves if half]


def _place(jobs: Iterable[NewJob], spare: Iterator[int]) -> list[Placed]:
    return [Placed(job, next(spare) if (shard := job.shard()) is None else shard) for job in jobs]


def _fail(pending: Pending, error: Exception) -> None:
    if not pending[1].done():
        pending[1].set_exception(error)
