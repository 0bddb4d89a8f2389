"""Thread middleware, `on_dead` and the handlers' threads, as `duetime.testing` runs them."""

import asyncio
import gc
import logging
import threading
import weakref

import pytest

from duetime import App, Invalid, Job, PermanentError, Snooze, testing
from duetime._calling.threads import Threads


def test_thread_middleware_goes_around_plain_handlers_in_their_own_thread():
    app, events = App(), []
    for name in "ab":

        @app.thread_middleware
        def around(job, call_next, name=name):
            events.append((f"before {name}", threading.get_ident()))
            try:
                return call_next(job)
            finally:
                events.append((f"after {name}", threading.get_ident()))

    @app.handler("async")
    async def on_the_loop(job):
        pass

    app.handler("plain")(lambda job: threading.get_ident())

    testing.run(app, "async")
    thread = testing.run(app, "plain")

    assert thread != threading.get_ident()
    assert events == [(event, thread) for event in ("before a", "before b", "after b", "after a")]


@pytest.mark.parametrize(
    ("payload", "given", "raises", "error"),
    [
        (1, {}, KeyError, None),
        (1, {"attempt": 3, "max_attempts": 3}, KeyError, "KeyError: 1"),
        (2, {"max_attempts": 1}, Snooze, None),
        ("x", {}, PermanentError, "PermanentError: The payload is not a valid int"),
    ],
)
def test_on_dead_runs_when_the_attempt_kills_the_job(payload, given, raises, error):
    app, dead = App(), []

    @app.handler("fail")
    def fail(job: Job[int]):
        raise Snooze(1) if job.payload == 2 else KeyError(job.payload)

    @app.on_dead
    async def note(job):
        dead.append((job.type, job.status, job.payload, job.error[: len(error or "")]))

    with pytest.raises(raises):
        testing.run(app, "fail", payload, **given)

    assert dead == ([("fail", "dead", payload, error)] if error else [])


def test_mistakes_in_registering_hooks_are_refused():
    app = App()
    app.on_dead(lambda job: None)

    async def for_the_loop(job, call_next):
        pass

    for problem, register in {
        "already has": lambda: app.on_dead(lambda job: None),
        "one argument": lambda: App().on_dead(lambda job, error: None),
        "two arguments": lambda: app.thread_middleware(lambda job: None),
        "plain `def`": lambda: app.thread_middleware(for_the_loop),
    }.items():
        with pytest.raises(Invalid, match=problem):
            register()


async def test_handlers_that_block_each_get_a_thread_up_to_the_limit():
    threads, together, job = Threads(8), threading.Barrier(8, timeout=20), testing.make_job("any", None)

    def meet(job):
        together.wait()
        return threading.current_thread()

    used = set(await asyncio.gather(*(threads.call(meet, job) for _ in range(800))))
    threads.close()

    assert len(used) == 8
    assert not any(thread.is_alive() for thread in used)


async def test_a_failed_handlers_locals_are_freed_without_the_garbage_collector():
    threads, held = Threads(1), []

    def fail(job):
        large = threading.Event()
        held.append(weakref.ref(large))
        raise KeyError

    gc.disable()
    try:
        try:
            await threads.call(fail, testing.make_job("any", None))
        except KeyError:
            threads.close()
        assert held[0]() is None
    finally:
        gc.enable()


async def test_a_flood_of_failures_holds_few_exceptions_and_leaves_no_job_without_a_thread(monkeypatch):
    monkeypatch.setattr("duetime._calling.threads._FAILURES_GATHER_FOR", 0)
    threads, together, job = Threads(100), threading.Barrier(3, timeout=20), testing.make_job("any", None)
    held, sizes = weakref.WeakSet(), []

    def fail(job):
        large = threading.Event()
        held.add(large)
        sizes.append(len(held))
        raise KeyError

    async def attempt(function):
        try:
            return await threads.call(function, job)
        except KeyError:
            return -1

    results = await asyncio.gather(*map(attempt, [*[fail] * 500, *[lambda job: together.wait()] * 3]))
    used = len(threads._threads)
    threads.close()

    assert sorted(results) == [*[-1] * 500, 0, 1, 2]
    assert used < 50
    assert max(sizes) <= 8 + used


def test_a_log_format_can_name_the_job_in_a_test_too(caplog):
    app = App()
    app.handler("greet")(lambda job: logging.getLogger("shop").warning("hello"))

    testing.run(app, "greet", attempt=2)
    logging.getLogger("shop").warning("bye")

    lines = map(logging.Formatter("%(job_type)s %(attempt)s %(message)s").format, caplog.records)
    assert list(lines) == ["greet 2 hello", "None None bye"]
