"""Pay each seller for the day before, every night, and never twice.

Delivery is at least once: an executor can die after the bank has paid and before Duetime has heard. So each
step is safe to repeat. The nightly job gives each payout a key, and each payout passes it on to the bank.

    BANK_URL=... duetime dev examples.payouts:app
"""

import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import date, timedelta

import asyncpg
import httpx

from duetime import App, AsyncClient, Client, Job, PermanentError, ScheduleRecord

SCHEMA = "CREATE TABLE IF NOT EXISTS sales (seller text NOT NULL, day date NOT NULL, cents bigint NOT NULL)"

books: asyncpg.Pool
bank: httpx.AsyncClient
duetime: AsyncClient


async def lifespan() -> AsyncIterator[None]:
    global books, bank, duetime
    async with (
        asyncpg.create_pool(os.environ["DUETIME_DATABASE_URL"], min_size=1) as books,
        httpx.AsyncClient(base_url=os.environ["BANK_URL"], timeout=60) as bank,
        AsyncClient() as duetime,
    ):
        await books.execute(SCHEMA)
        yield


app = App(lifespan=lifespan)


@dataclass
class Payout:
    seller: str
    day: date
    cents: int

    @property
    def key(self) -> str:
        return f"{self.day}/{self.seller}"


def schedule(client: Client) -> ScheduleRecord:
    # With `run_all`, an outage of three nights gives three runs, each for its own day.
    return client.put_schedule("nightly-payouts", "0 2 * * *", {"type": "plan_payouts"}, misfire="run_all")


@app.handler("plan_payouts")
async def plan_payouts(job: Job) -> int:
    day = job.scheduled_for.date() - timedelta(days=1)
    rows = await books.fetch("SELECT seller, sum(cents) FROM sales WHERE day = $1 GROUP BY seller", day)
    payouts = [Payout(seller, day, int(cents)) for seller, cents in rows]
    results = await duetime.submit_many({"type": "pay", "payload": one, "key": one.key} for one in payouts)
    if changed := [result.id for result in results if result.outcome == "conflict"]:
        raise PermanentError(f"The sales of {day} changed after these payouts were planned: {changed}")
    return len(results)


@app.handler("pay")
async def pay(job: Job[Payout]) -> str:
    payout = job.payload
    answer = await bank.post(
        "/transfers",
        json={"to": payout.seller, "cents": payout.cents},
        headers={"Idempotency-Key": payout.key},  # The bank pays once, and repeats its first answer.
    )
    if answer.status_code == 422:
        raise PermanentError(f"The bank refused it: {answer.text}")
    return str(answer.raise_for_status().json()["transfer"])
