"""An app whose handlers write a row and complete their job in one transaction. The payload says what follows."""

import os
import signal

import asyncpg
import psycopg
import sqlalchemy
from sqlalchemy.orm import Session

from duetime import App

app = App()
URL = os.environ["DUETIME_DATABASE_URL"]


def before_the_commit(job):
    if job.payload == "rolls back once" and job.attempt == 1:
        raise RuntimeError("before the commit")


def after_the_commit(job):
    if job.payload == "raises":
        raise RuntimeError("after the commit")
    if job.payload == "is killed":
        os.kill(os.getpid(), signal.SIGKILL)
    return "not the result"


@app.handler("async")
async def on_the_loop(job):
    connection = await asyncpg.connect(URL)
    try:
        async with connection.transaction():
            await connection.execute("INSERT INTO public.written VALUES ($1)", job.id)
            await job.acomplete(connection, job.payload)
            before_the_commit(job)
    finally:
        await connection.close()
    return after_the_commit(job)


def blocking(job):
    with psycopg.connect(URL) as connection:
        connection.execute("INSERT INTO public.written VALUES (%s)", [job.id])
        job.complete(connection, job.payload)
        before_the_commit(job)
    return after_the_commit(job)


app.handler("thread")(blocking)
app.handler("isolated", isolated=True)(blocking)


@app.handler("untidy")
def untidy(job):
    with Session(
        sqlalchemy.create_engine(URL.replace("://", "+psycopg://"), poolclass=sqlalchemy.NullPool)
    ) as session:
        session.execute(sqlalchemy.text("INSERT INTO public.written VALUES (:id)"), {"id": job.id})
        job.complete(session, job.payload)
        if job.payload == "calls it twice":
            job.complete(session, job.payload)
        if job.payload in ("rolls back", "begins again"):
            session.rollback()
        if job.payload == "begins again":
            job.complete(session, job.payload)
        if job.payload != "forgets to commit":
            session.commit()


app.handler("untidy-isolated", isolated=True)(untidy)


@app.handler("untidy-async")
async def untidy_on_the_loop(job):
    connection = await asyncpg.connect(URL)
    try:
        if job.payload != "has no transaction":
            await connection.execute("BEGIN")
        await connection.execute("INSERT INTO public.written VALUES ($1)", job.id)
        await job.acomplete(connection, job.payload)
    finally:
        await connection.close()


@app.handler("follow")
async def follow(job):
    return job.previous_result
