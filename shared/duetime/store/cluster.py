"""The databases of an installation, and which shard lives in which."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from datetime import datetime
from typing import Self, TypeVar
from uuid import UUID

from duetime.errors import SetupError, Unavailable
from duetime.model.ids import SHARDS, shard_of
from duetime.store import schema
from duetime.store.address import Address
from duetime.store.database import TIMEOUT, Database, Session

T = TypeVar("T")

_AVOID_FOR = 30.0


class Store:
    """Use it with `async with`. It opens while at least one database answers, and meets the rest later."""

    def __init__(self, urls: list[str], *, connections: int = 8, timeout: float = TIMEOUT) -> None:
        self.databases = [
            Database(Address(url), connections=connections, timeout=timeout, identify=self._identify)
            for url in urls
        ]
        self.databases.sort(key=lambda database: database.name)
        self._identity: schema.Identity | None = None
        self._by_shard: list[Database | None] = [None] * SHARDS
        self._turns = itertools.cycle(range(SHARDS))

    async def __aenter__(self) -> Self:
        try:
            await self.on_each(Database.sync_clock)
        except BaseException:
            self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for database in self.databases:
            database.close()

    @property
    def identity(self) -> schema.Identity:
        assert self._identity is not None, "the store is not open"
        return self._identity

    def now(self) -> datetime:
        """By a database's clock. Good for ids and limits; what is due is decided in SQL."""
        return next(filter(None, self._by_shard), self.databases[0]).clock.now()

    def for_shard(self, shard: int) -> Database:
        if database := self._by_shard[shard]:
            return database
        raise Unavailable(f"The database {self.name_for(shard)} is unavailable: it has not answered yet.")

    def for_id(self, id: UUID) -> Database:
        return self.for_shard(shard_of(id))

    def name_for(self, shard: int) -> str:
        if database := self._by_shard[shard]:
            return database.name
        return self.identity.names[str(self.identity.shard_map[shard])]

    def shards_of(self, database: Database) -> list[int]:
        return [shard for shard, holder in enumerate(self._by_shard) if holder is database]

    def any_shards(self) -> Iterator[int]:
        """Endless shards for what has no key, all in one database so that a batch is one commit.

        Databases take turns. One that is failing sits out, if there are others.
        """
        for first in itertools.islice(self._turns, SHARDS):
            if (database := self._by_shard[first]) and not _is_failing(database):
                break
        database = self._by_shard[first]
        around = (shard % SHARDS for shard in itertools.count(first))
        return (shard for shard in around if self._by_shard[shard] is database)

    def group(self, items: Iterable[T], shard: Callable[[T], int]) -> dict[Database, list[T]]:
        groups = defaultdict(list)
        for item in items:
            groups[self.for_shard(shard(item))].append(item)
        return groups

    async def on_each(self, work: Callable[[Database], Awaitable[T]]) -> dict[Database, T]:
        """The answers of the databases that gave one. Raises if none did."""
        answers = await asyncio.gather(*map(work, self.databases), return_exceptions=True)
        errors = [answer for answer in answers if isinstance(answer, BaseException)]
        for error in errors:
            if not isinstance(error, Unavailable) or len(errors) == len(answers):
                raise error
        pairs = zip(self.databases, answers, strict=True)
        return {database: answer for database, answer in pairs if not isinstance(answer, BaseException)}

    async def _identify(self, database: Database, session: Session) -> None:
        """Runs on every new connection, since a URL may come to lead somewhere else."""
        identity = await schema.identify(session, database.name)
        if self._identity and identity.installation != self._identity.installation:
            raise schema.foreign(database.name)
        for other in self.databases:
            if other is not database and other.id == identity.database:
                raise SetupError(f"{database.name} and {other.name} are the same database. Name it once.")
        database.id = identity.database
        if self._identity is None or identity.map_version > self._identity.map_version:
            self._identity = identity
        by_id = {database.id: database for database in self.databases}
        self._by_shard = [by_id.get(id) for id in self._identity.shard_map]
        if None in self._by_shard and None not in by_id:
            missing = self.name_for(self._by_shard.index(None))
            raise SetupError(
                f"The database {missing} holds shards but is not in DUETIME_DATABASE_URL. Add it."
            )


def _is_failing(database: Database) -> bool:
    return database.failed_at is not None and time.monotonic() - database.failed_at < _AVOID_FOR
