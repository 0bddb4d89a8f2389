"""Cancel an order that is still unpaid after 15 minutes, and call that off when it is paid.

The shop keeps its tables in Duetime's database, so the order and its job commit together or not at all.

    duetime dev examples.unpaid_order:app
"""

import os
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

import asyncpg

from duetime import App, AsyncClient, Conflict, Job, NotFound, aenqueue

SCHEMA = "CREATE TABLE IF NOT EXISTS orders (id bigint PRIMARY KEY, state text NOT NULL)"

shop: asyncpg.Pool


async def lifespan() -> AsyncIterator[None]:
    global shop
    async with asyncpg.create_pool(os.environ["DUETIME_DATABASE_URL"], min_size=1) as shop:
        await shop.execute(SCHEMA)
        yield


app = App(lifespan=lifespan)


@dataclass
class Order:
    id: int


async def place(connection: asyncpg.Connection, order: Order) -> None:
    async with connection.transaction():
        await connection.execute("INSERT INTO orders VALUES ($1, 'unpaid')", order.id)
        await aenqueue(connection, "cancel_unpaid", order, delay="15m", key=f"order-{order.id}")


async def pay(connection: asyncpg.Connection, duetime: AsyncClient, order: Order) -> bool:
    """False if the payment came too late."""
    paid = await connection.fetchval(
        "UPDATE orders SET state = 'paid' WHERE id = $1 AND state <> 'cancelled' RETURNING true", order.id
    )
    if paid:
        with suppress(NotFound, Conflict):  # It was called off before, or has started and will find it paid.
            await duetime.cancel_by_key("cancel_unpaid", f"order-{order.id}")
    return bool(paid)


@app.handler("cancel_unpaid")
async def cancel_unpaid(job: Job[Order]) -> str:
    # The order's own state decides, so a payment in the last instant is safe, and so is a second attempt.
    cancelled = await shop.fetchval(
        "UPDATE orders SET state = 'cancelled' WHERE id = $1 AND state <> 'paid' RETURNING true",
        job.payload.id,
    )
    return "cancelled" if cancelled else "paid in time"
