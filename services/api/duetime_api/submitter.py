"""Stores new jobs. Single posts that arrive together share one insert and one commit."""

import asyncio
import time
from functools import partial

from duetime.errors import Unavailable
from duetime.model.ids import shard_of_digest
from duetime.model.jobs import NewJob
from duetime.model.lanes import Lane
from duetime.runtime.batcher import Batcher
from duetime.runtime.loops import Loops
from duetime.store import Database, Store, submit
from duetime.store.notices import Due, Notifier
from duetime.store.submit import Placed, Submitted
from duetime_api import metrics

_GROUP = 250
_PATIENCE = 0.05
_KEY_WAIT = 10.0

Pending = tuple[Placed, asyncio.Future[Submitted]]


class Submitter:
    def __init__(self, store: Store, notifiers: dict[Database, Notifier]) -> None:
        self._store, self._notifiers = store, notifiers
        self._batchers = {
            database: Batcher(partial(self._write_group, database), _fail, most=_GROUP)
            for database in store.databases
        }

    def start(self, loops: Loops) -> None:
        for database, batcher in self._batchers.items():
            batcher.start(loops, f"submit {database.name}")

    async def one(self, job: NewJob) -> Submitted:
        [placed] = self._place([job])
        database = self._store.for_shard(placed.shard)
        answer: asyncio.Future[Submitted] = asyncio.get_running_loop().create_future()
        self._batchers[database].add((placed, answer))
        try:
            return await answer
        except Unavailable as error:
            if not submit.is_key_wait(error):
                raise
        return (await self._write_alone(database, [placed]))[0]

    async def many(self, jobs: list[NewJob]) -> list[Submitted]:
        placed = self._place(jobs)
        if len(self._batchers) == 1 and placed:
            return await self._write_alone(self._store.databases[0], placed)
        groups = self._store.group(range(len(placed)), lambda index: placed[index].shard)
        writes = [
            self._write_alone(database, [placed[i] for i in indexes]) for database, indexes in groups.items()
        ]
        answers: dict[int, Submitted] = {}
        for indexes, written in zip(groups.values(), await asyncio.gather(*writes), strict=True):
            answers.update(zip(indexes, written, strict=True))
        return [answers[index] for index in range(len(placed))]

    def _place(self, jobs: list[NewJob]) -> list[Placed]:
        spare = self._store.any_shards()
        return [
            Placed(job, shard_of_digest(job.key_digest) if job.key_digest else next(spare)) for job in jobs
        ]

    async def _write_group(self, database: Database, group: list[Pending]) -> None:
        try:
            answers = await self._write(database, [placed for placed, _ in group])
        except (
            Unavailable
        ) as error:  # It may have committed, so only the caller can know whether to try again.
            for pending in group:
                _fail(pending, error)
            return
        for (_, future), answer in zip(group, answers, strict=True):
            if not future.done():
                future.set_result(answer)

    async def _write_alone(self, database: Database, placed: list[Placed]) -> list[Submitted]:
        """Waits for a key that an open transaction holds, without holding a connection meanwhile."""
        give_up = time.monotonic() + _KEY_WAIT
        while True:
            try:
                return await self._write(database, placed)
            except Unavailable as error:
                if not submit.is_key_wait(error) or time.monotonic() > give_up:
                    raise
            await asyncio.sleep(4 * _PATIENCE)

    async def _write(self, database: Database, placed: list[Placed]) -> list[Submitted]:
        answers = await submit.submit(database, placed, patience=_PATIENCE)
        due, created = Due(), 0
        for (job, _), answer in zip(placed, answers, strict=True):
            if answer.outcome == "created":
                created += 1
                due.add(Lane(job.work.queue, job.work.urgency), job.due.given(answer.now))
        self._notifiers[database].tell(due)
        metrics.submitted.inc(created)
        return answers


def _fail(pending: Pending, error: Exception) -> None:
    if not pending[1].done():
        pending[1].set_exception(error)
