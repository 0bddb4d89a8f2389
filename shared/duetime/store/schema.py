"""Forward-only migrations, and the check that this code can use a database."""

import re
from functools import cache
from importlib import resources
from typing import NamedTuple
from uuid import UUID, uuid4

import asyncpg
import msgspec

from duetime.errors import SetupError
from duetime.model.ids import SHARDS
from duetime.store.address import Address
from duetime.store.database import Database, Fetcher, Session, as_json

OLDEST_POSTGRES = 15


class Migration(NamedTuple):
    version: int
    name: str
    text: str

    @property
    def usable_from(self) -> int:
        """The oldest code, by its schema version, that works after this migration.

        A migration that only adds things says so in a line `-- usable from: N`, and then the services of
        the release before it keep running through a rolling upgrade.
        """
        found = re.search(r"^-- usable from: (\d+)$", self.text, re.MULTILINE)
        return int(found[1]) if found else self.version


class Identity(NamedTuple):
    """A database's row of `installation`."""

    installation: UUID
    database: UUID
    shard_map: list[UUID]
    map_version: int
    names: dict[str, str]


@cache
def migrations() -> list[Migration]:
    files = sorted((resources.files("duetime.store") / "migrations").iterdir(), key=lambda file: file.name)
    return [Migration(int(file.name[:4]), file.name[5:-4], file.read_text()) for file in files]


def version() -> int:
    return migrations()[-1].version


async def migrate(urls: list[str]) -> dict[str, list[str]]:
    """Brings every database up to date, and names the migrations that each one needed."""
    databases = sorted((Database(Address(url)) for url in urls), key=lambda database: database.name)
    applied = {}
    try:
        for database in databases:
            applied[database.name] = await _apply(database)
        await _introduce(databases)
    except asyncpg.InsufficientPrivilegeError as error:
        raise SetupError(
            f"The role may not migrate: {error}. It needs CREATE on the database, or to own the schema `duetime`."
        ) from None
    finally:
        for database in databases:
            database.close()
    return applied


async def identify(session: Fetcher, name: str) -> Identity:
    """Refuses a database that this code cannot use, and says what to run."""
    try:
        [(found, usable_from)] = await session.fetch("read_schema_version")
        identity = await _read_identity(session) if found >= version() else None
    except (asyncpg.UndefinedTableError, asyncpg.InvalidSchemaNameError):
        raise SetupError(f"The database {name} has no Duetime schema. Run `duetime migrate`.") from None
    except asyncpg.InsufficientPrivilegeError as error:
        raise SetupError(f"The role may not use the database {name}: {error}. Grant it the schema.") from None
    _refuse_newer(name, found, usable_from)
    if identity is None:
        raise SetupError(
            f"The database {name} is not fully migrated: it has schema version {found}, and this Duetime "
            f"needs {version()}. Run `duetime migrate`."
        )
    return identity


def _refuse_newer(name: str, found: int, usable_from: int) -> None:
    if usable_from > version():
        raise SetupError(
            f"The database {name} has schema version {found}, and this Duetime knows only {version()}. "
            "Upgrade Duetime."
        )


async def _apply(database: Database) -> list[str]:
    async with database.direct() as connection, connection.transaction():
        session = Session(connection)
        [(major, encoding, has_schema)] = await session.fetch("begin_migrating")
        if major < OLDEST_POSTGRES or encoding != "UTF8":
            raise SetupError(
                f"The database {database.name} is Postgres {major} in {encoding}. "
                f"Duetime needs {OLDEST_POSTGRES} or newer, in UTF8."
            )
        if not has_schema:  # IF NOT EXISTS would need the right to create it even where it exists.
            await session.fetch("create_schema")
        await session.fetch("create_migrations_table")
        [(found, usable_from)] = await session.fetch("read_schema_version")
        _refuse_newer(database.name, found, usable_from)
        pending = [migration for migration in migrations() if migration.version > found]
        for migration in pending:
            await connection.execute(migration.text)
            await session.fetch("record_migration", **migration._asdict(), usable_from=migration.usable_from)
        await session.fetch("make_partitions")
    return [migration.name for migration in pending]


async def _introduce(databases: list[Database]) -> None:
    """Gives new databases their identity. Those of a new installation share the shards; later ones get none.

    The first database's row settles the whole map, so that a migration that was cut short, or that runs
    twice at once, still ends with one map.
    """
    identities = {database: await _read_identity(database) for database in databases}
    if not any(identities.values()):
        ids = [uuid4() for _ in databases]
        names = {str(id): database.name for id, database in zip(ids, databases, strict=True)}
        shard_map = [ids[shard % len(ids)] for shard in range(SHARDS)]
        await _write_identity(databases[0], Identity(uuid4(), ids[0], shard_map, 1, names), founding=True)
        identities[databases[0]] = await _read_identity(databases[0])
    newest = max(filter(None, identities.values()), key=lambda identity: identity.map_version)
    for database, identity in identities.items():
        if identity is None:
            await _write_identity(database, _identity_for(database, newest, await _founders(databases)))
        elif identity.installation != newest.installation:
            raise foreign(database.name)
    for database in databases:
        await database.fetch("end_founding")


def _identity_for(database: Database, known: Identity, founders: bool) -> Identity:
    """Only while an installation is being founded may an empty database take a place in its map.

    Later, an empty database under a known name has lost its data, and must not pass for the old one.
    """
    planned = [id for id, name in known.names.items() if founders and name == database.name]
    id = UUID(planned[0]) if planned else uuid4()
    return known._replace(database=id, names=known.names | {str(id): database.name})


async def _founders(databases: list[Database]) -> bool:
    return any([await database.fetch("is_founding") for database in databases])


def foreign(name: str) -> SetupError:
    return SetupError(
        f"The database {name} belongs to another Duetime installation than the others. "
        "Take it out of DUETIME_DATABASE_URL."
    )


async def _read_identity(session: Fetcher) -> Identity | None:
    for installation, database, shard_map, map_version, names in await session.fetch("read_identity"):
        return Identity(installation, database, shard_map, map_version, msgspec.json.decode(names))
    return None


async def _write_identity(database: Database, identity: Identity, *, founding: bool = False) -> None:
    values = identity._asdict() | {"names": as_json(identity.names), "founding": founding}
    await database.fetch("write_identity", **values)
