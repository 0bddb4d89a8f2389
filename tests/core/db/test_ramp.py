"""How a process comes back to a database that it has lost."""

import asyncio
from contextlib import closing

import pytest

from duetime.errors import Unavailable
from duetime_core.db import ramp
from duetime_core.db.address import Address, NotConnected
from duetime_core.db.database import Database
from tests.support.relay import Relay

CONNECTIONS = 4


class Door(Relay):
    """Counts logins, and turns them away while it is shut."""

    logins, is_shut = 0, False

    async def _serve(self, reader, writer):
        self.logins += 1
        if self.is_shut:
            writer.close()
        else:
            await super()._serve(reader, writer)


@pytest.fixture
async def door(postgres):
    async with Door(postgres.port) as door:
        yield door


@pytest.fixture
async def database(door, database_url):
    address = Address(door.before(database_url) + "?sslmode=disable")
    with closing(Database(address, connections=CONNECTIONS, timeout=60)) as database:
        yield database


def backend(database, after=None):
    async def work(session):
        if after:
            await after()
        return await session.connection.fetchval("SELECT pg_backend_pid()")

    return database.transact(work)


async def lose(database, after=None):
    async def work(session):
        if after:
            await after()
        await session.connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    with pytest.raises(Unavailable):
        await database.transact(work)


@pytest.fixture
def no_second_turn(monkeypatch):
    monkeypatch.setattr(ramp, "STEP", 3600)


async def test_callers_share_the_first_connection(database, door, no_second_turn):
    await lose(database)

    assert len(set(await asyncio.gather(*(backend(database) for _ in range(20))))) == 1
    assert door.logins == 2


async def test_callers_share_a_failed_login(database, door, no_second_turn):
    await lose(database)
    door.is_shut = True

    errors = await asyncio.gather(*(backend(database) for _ in range(20)), return_exceptions=True)

    assert {(type(error), type(error.__cause__)) for error in errors} == {(Unavailable, NotConnected)}
    assert door.logins == 2


async def test_every_connection_comes_back(database):
    await lose(database)
    together = asyncio.Barrier(CONNECTIONS)

    backends = await asyncio.gather(*(backend(database, together.wait) for _ in range(CONNECTIONS)))

    assert len(set(backends)) == CONNECTIONS


async def test_late_news_of_a_loss_costs_no_new_connection(database):
    connected, go_on = asyncio.Event(), asyncio.Event()

    async def linger():
        connected.set()
        await go_on.wait()

    late = asyncio.create_task(lose(database, linger))
    await connected.wait()
    await lose(database)
    fresh = await backend(database)
    go_on.set()
    await late

    assert fresh in await asyncio.gather(*(backend(database) for _ in range(20)))


async def test_those_who_wait_behind_calls_that_hang_go_on_after_the_first_loss(database):
    connected = asyncio.Barrier(CONNECTIONS)

    async def hang():
        await connected.wait()
        await asyncio.Event().wait()

    hanging = [asyncio.create_task(backend(database, hang)) for _ in range(CONNECTIONS - 1)]
    _, *backends = await asyncio.gather(
        asyncio.create_task(lose(database, connected.wait)), *(backend(database) for _ in range(5))
    )

    assert all(backends)
    assert not any(task.done() for task in hanging)
    for task in hanging:
        task.cancel()
    await asyncio.wait(hanging)


@pytest.mark.parametrize("failure", [TimeoutError, NotConnected])
async def test_a_timeout_beside_answers_holds_nobody_back(database, no_second_turn, failure):
    async def time_out():
        await backend(database)
        raise failure

    with pytest.raises(Unavailable):
        await backend(database, time_out)
    together = asyncio.Barrier(CONNECTIONS)

    async with asyncio.timeout(30):
        assert all(await asyncio.gather(*(backend(database, together.wait) for _ in range(CONNECTIONS))))


async def test_those_who_waited_through_a_silence_leave_the_turn_to_newcomers(database, no_second_turn):
    async def time_out():
        raise TimeoutError

    await lose(database)

    errors = await asyncio.gather(*(backend(database, time_out) for _ in range(5)), return_exceptions=True)

    assert [type(error.__cause__) for error in errors] == [TimeoutError, *[NotConnected] * 4]


async def test_a_lone_connection_is_tried_again_at_once(database_url, monkeypatch):
    monkeypatch.setattr(ramp, "PAUSE", 3600)
    with closing(Database(Address(database_url), connections=1)) as database:
        await lose(database)
        await lose(database)

        assert await backend(database)


async def test_the_loop_that_goes_ahead_neither_waits_for_a_turn_nor_adds_one(database, no_second_turn):
    async def go_ahead():
        with ramp.ahead():
            await backend(database)

    await lose(database)
    await backend(database, go_ahead)

    assert len(set(await asyncio.gather(*(backend(database) for _ in range(20))))) == 1
