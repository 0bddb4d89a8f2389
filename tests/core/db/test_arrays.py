"""The driver searches the catalogue for no type of Postgres's own."""

from contextlib import suppress

import asyncpg

from duetime_core.db import arrays
from duetime_core.db.address import Address
from duetime_core.db.statements import query
from tests.core.db.test_statements import HOMES


async def test_the_ids_are_those_of_postgres(database_url):
    connection = await asyncpg.connect(database_url)
    rows = await connection.fetch(
        "SELECT typname, typarray, oid FROM pg_type WHERE typname = ANY ($1)", list(arrays._IDS)
    )
    await connection.close()

    assert {name: (array, element) for name, array, element in rows} == arrays._IDS


async def test_a_statement_with_no_type_of_ours_is_prepared_with_no_search(database_url):
    connection = await Address(database_url).connect()
    for name, file in HOMES.items():
        if "duetime_core" in file.parts and "[]" in (text := query(name).text) and "new_job" not in text:
            with suppress(asyncpg.SyntaxOrAccessError):  # It is only a part of others.
                await connection.prepare(text)
            searches = "SELECT FROM pg_prepared_statements WHERE statement LIKE 'WITH RECURSIVE typeinfo%'"
            assert not await connection.fetch(searches), name
    await connection.close()
