"""The drill's own failover."""

import asyncio
from contextlib import closing

import asyncpg
import pytest

from tests.drill.postgres import Postgres


@pytest.mark.long
async def test_a_standby_that_has_a_vacuum_to_replay_is_promoted(tmp_path):
    with closing(Postgres(tmp_path)) as postgres:
        await postgres.start()
        await postgres.sql("CREATE TABLE numbers AS SELECT generate_series(1, 1000)")
        await postgres.add_standby()
        standby = await asyncpg.connect(postgres.url(postgres.ports[1:]))
        await standby.execute("SELECT pg_wal_replay_pause()")
        await standby.close()
        for statement in ("DELETE FROM numbers", "VACUUM numbers", "INSERT INTO numbers VALUES (7)"):
            await postgres.sql(statement)
        await postgres.crash()

        async with asyncio.timeout(45):
            await postgres.promote_standby()

        assert await postgres.sql("DELETE FROM numbers RETURNING *") == [(7,)]
