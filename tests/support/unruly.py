"""Handlers that do what has ended other workers. TEST_SET_UP names what else the app sets up."""

import asyncio
import json
import logging
import logging.config
import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio.to_thread

from duetime import App, Job
from tests.support.handlers import FOLDER, fail, noted, wait_at_gate

SET_UP = os.environ.get("TEST_SET_UP", "").split()
FORMAT = "mine %(name)s %(levelname)s %(job_id)s %(message)s"
log = logging.getLogger("shop")


def append(name, value):
    with (FOLDER / name).open("a") as file:
        file.write(json.dumps(value, default=str) + "\n")


def plain_factory(loop, coroutine, **options):
    return asyncio.Task(coroutine, loop=loop, **options)


async def lifespan():
    if "basic_config_in_lifespan" in SET_UP:
        logging.basicConfig(format=FORMAT)
    if "eager" in SET_UP:  # Python 3.11 has no such factory.
        asyncio.get_running_loop().set_task_factory(getattr(asyncio, "eager_task_factory", plain_factory))
    yield


app = App(lifespan=lifespan)
app.handler("fail")(fail)
app.handler("gate")(wait_at_gate)
app.handler("exit")(lambda job: os._exit(3))
app.handler("deaf")(lambda job: time.sleep(600))
app.handler("isolated_fail", isolated=True)(fail)


@app.handler("first_step")
async def first_step(job):
    """All that matters here happens before the handler first waits."""

    async def sibling():
        try:
            await asyncio.sleep(600)
        finally:
            append("siblings", "ended")

    async def bad():
        raise ValueError("at once")

    if job.payload == "gather":
        await asyncio.gather(sibling(), bad())
    elif job.payload == "overrun":
        time.sleep(0.3)
        await sibling()


if "basic_config" in SET_UP:
    logging.basicConfig(format=FORMAT)
if "dict_config" in SET_UP:
    logging.config.dictConfig(
        {
            "version": 1,
            "formatters": {"mine": {"format": FORMAT}},
            "handlers": {"mine": {"class": "logging.StreamHandler", "formatter": "mine"}},
            "root": {"handlers": ["mine"], "level": "WARNING"},
            "loggers": {"shop": {}},
        }
    )
if "on_dead" in SET_UP:

    @app.on_dead
    def record_death(job):
        append("deaths", {"id": job.id, "type": job.type, "payload": job.payload, "error": job.error})


if "sentry" in SET_UP:
    import sentry_sdk

    class ToFile(sentry_sdk.Transport):
        def capture_envelope(self, envelope):
            if event := envelope.get_event():
                append("events", event)

    sentry_sdk.init("http://key@127.0.0.1:9/1", transport=ToFile, auto_enabling_integrations=False)

    @app.handler("tag")
    def tag_and_fail(job):
        sentry_sdk.set_tag(job.payload, "set")
        sentry_sdk.add_breadcrumb(message=job.payload)
        raise LookupError(job.payload)


if "django" in SET_UP:
    import django
    from asgiref.sync import sync_to_async
    from django.conf import settings
    from django.db import connection, transaction
    from psycopg.conninfo import conninfo_to_dict

    address = conninfo_to_dict(os.environ["DUETIME_DATABASE_URL"])
    database = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": address.pop("dbname"),
        "OPTIONS": address | {"application_name": "site"},
        "CONN_MAX_AGE": None if "persistent" in SET_UP else 0,
    }
    settings.configure(DATABASES={"default": database})
    django.setup()

    @app.handler("query")
    def query(job):
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        while job.payload and not (FOLDER / job.payload).exists():
            time.sleep(0.02)

    @app.handler("leave_open")
    def leave_open(job):
        how, *statements = job.payload
        if how == "manual":
            transaction.set_autocommit(False)
        elif how == "atomic":
            transaction.atomic().__enter__()
        with connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)

    @app.handler("checkpoint")
    def checkpoint(job):
        with transaction.atomic():
            if job.payload == "inside":
                job.checkpoint(1)
        job.checkpoint(2)

    @app.handler("async_query")
    async def async_query(job):
        await sync_to_async(query)(job)


@app.handler("typed")
async def typed(job: Job[int]):
    pass


@app.handler("log")
def write_log_lines(job):
    log.warning("from the handler")
    log.warning("with a field of its own", extra={"job_id": "chosen"})
    print("printed")


@app.handler("block")
async def block_the_loop(job):
    time.sleep(job.payload)


@app.handler("pool")
def map_in_pool(job):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.map(abs, [-1, -2])


@app.handler("terminate")
def terminate_a_child(job):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[20])
    child.start()
    child.terminate()
    child.join()
    return child.exitcode


@app.handler("fork")
def fork_and_exit(job):
    if not (pid := os.fork()):
        sys.exit(7)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@app.handler("async_fork")
async def fork_on_the_loop(job):
    return fork_and_exit(job)


@app.handler("listeners")
def count_listeners_in_a_child(job):
    if not (pid := os.fork()):
        import psutil

        sys.exit(sum(each.status == "LISTEN" for each in psutil.Process().net_connections()))
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@app.handler("leave")
async def leave(job):
    async def exit_with(error):
        raise error

    match job.payload:
        case "gather":
            await asyncio.gather(exit_with(SystemExit(0)))
        case "interrupt":
            await asyncio.create_task(exit_with(KeyboardInterrupt()))
        case "group":
            async with asyncio.TaskGroup() as group:
                group.create_task(exit_with(SystemExit(0)))
        case "thread":
            await asyncio.gather(asyncio.to_thread(sys.exit, 0))
        case "callback":
            asyncio.get_running_loop().call_soon(sys.exit, 0)
        case "stop":
            asyncio.get_running_loop().stop()


@app.handler("cancel_all")
async def cancel_all(job):
    own = asyncio.create_task(asyncio.sleep(600))
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
    return own.cancelled()


shared_tasks = []


@app.handler("share")
async def start_a_shared_task_and_fail(job):
    """As a client does that connects when it is first used."""
    if shared_tasks:
        await asyncio.sleep(0.01)
        return shared_tasks[0].done()
    shared_tasks.append(asyncio.gather(asyncio.sleep(600), asyncio.sleep(600)))
    raise LookupError


@app.handler("take_signals")
async def take_signals(job):
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


own_pool = ThreadPoolExecutor()


@app.handler("hand_off")
async def hand_off(job):
    def work():
        with noted(job):
            time.sleep(1.5)

    async def slow_to_stop():
        with noted(job):
            try:
                await asyncio.sleep(600)
            finally:
                await asyncio.sleep(0.7)

    async def fail_soon():
        await asyncio.sleep(0.01)
        raise LookupError

    match job.payload:
        case "anyio":
            await anyio.to_thread.run_sync(work)
        case "gather":
            await asyncio.gather(slow_to_stop(), asyncio.sleep(600))
        case "gather_fails":
            await asyncio.gather(asyncio.create_task(slow_to_stop()), fail_soon())
        case "to_thread":
            await asyncio.to_thread(work)
        case "own_pool":
            await asyncio.get_running_loop().run_in_executor(own_pool, work)
        case "sibling_fails":
            await asyncio.gather(asyncio.to_thread(work), asyncio.to_thread(Path("/nowhere").read_text))
