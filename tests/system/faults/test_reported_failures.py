"""Nine failures that users have reported against other schedulers."""

import asyncio
import contextlib
import signal
import time
from collections import Counter
from datetime import UTC, datetime

import asyncpg
import httpx
import pytest

from duetime_core.hints.clients import Cluster
from duetime_core.runtime import loops
from duetime_core.runtime.http import listen
from duetime_core.runtime.service import Service
from duetime_core.settings import Settings
from tests.drill.proxy import Proxy
from tests.support.installation import LEASE
from tests.support.waiting import eventually

pytestmark = pytest.mark.long


@pytest.mark.parametrize("first", ["finish", "sweep"])
async def test_the_sweep_does_not_revive_a_job_in_the_instant_that_it_finishes(desk, database_url, first):
    id = await desk.submit()
    [outcome] = await desk.start(id)
    await desk.expire_leases()
    steps = {"finish": lambda: desk.finish(outcome), "sweep": desk.sweep}
    queued = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"

    async def all_wait():
        return len(await desk.sql(queued)) == len(tasks)

    # Both have read the job as running before either may write it.
    holder, tasks = await asyncpg.connect(database_url), {}
    await holder.execute("BEGIN; SELECT FROM duetime.jobs FOR UPDATE")
    for name in sorted(steps, key=first.__ne__):
        tasks[name] = asyncio.create_task(steps[name]())
        await eventually(all_wait)
    await holder.close()

    stored = {name: (await task).stored.total() for name, task in tasks.items()}
    assert stored == {name: name == first for name in steps}
    statuses = [status for (status,) in await desk.sql("SELECT status FROM duetime.all_jobs")]
    assert statuses == ["done" if first == "finish" else "waiting"]


async def test_a_job_that_outlasts_the_poll_interval_sets_off_no_rebalance(with_kafka):
    duetime, group = with_kafka, f"{with_kafka.settings['kafka_topic_prefix']}.default.normal"
    arguments = "--concurrency", 1, "--urgency", "normal"
    executors = [duetime.executor(*arguments, app="tests.system.faults.impatient:app") for _ in range(2)]
    publishers = (await asyncio.gather(duetime.dispatcher(), duetime.api(), *executors))[:2]
    await duetime.settled()
    await duetime.submit_many([{"type": "gate", "payload": "open"}] * 2)
    await eventually(lambda: len(duetime.journal()) == 2)
    # More hints than the executors have room for, so that both stop polling.
    await duetime.submit_many([{"type": "note"}] * 12_000)

    async def are_published():
        return sum([await each.metric("duetime_hints_published_total") for each in publishers]) >= 12_000

    await eventually(are_published)

    seen = set()
    async with Cluster(Settings(database_url="", kafka_bootstrap_servers=duetime.kafka)).admin() as admin:
        for _ in range(40):  # Longer than the session timeout too.
            [answer] = await admin.describe_consumer_groups([group])
            _, _, state, _, _, members, *_ = answer.groups[0]
            seen.add((state, frozenset(member[0] for member in members)))
            await asyncio.sleep(0.2)

    assert [(state, len(members)) for state, members in seen] == [("Stable", 2)]
    assert len(duetime.journal()) == 2


async def test_a_draining_executor_claims_nothing_more_and_leaves_nothing_running(duetime):
    await duetime.start("--drain", "60s", "--concurrency", 5)
    [executor] = duetime.alive("executor")
    await duetime.starts(await duetime.submit("gate", "open"))
    await duetime.submit_many([{"type": "sleep", "payload": 0.01}] * 3000)
    await eventually(lambda: len(duetime.journal()) > 20)

    executor.signal(signal.SIGTERM)
    await eventually(lambda: "Draining" in executor.log)
    late = await duetime.submit_many([{"type": "note", "urgency": "high"}] * 50)
    await asyncio.sleep(2)  # Time enough for their hints, and for the pull.
    duetime.open_gate("open")

    assert await executor.exited() == 0
    left = await duetime.sql("SELECT id::text, fence FROM duetime.jobs")
    assert {fence for _, fence in left} == {0}
    assert {id for id, _ in left} > set(late)


async def test_one_bad_job_does_not_strand_the_rest_of_its_batch(alone):
    await alone.sql("ALTER TABLE duetime.history ADD CHECK (key IS DISTINCT FROM 'refused')")
    await asyncio.gather(alone.api(), alone.dispatcher())
    bad = [{"type": "odd", "payload": name} for name in ("object", "surrogate", "nul", "exit", "cancelled")]
    bad += [{"type": "nobody_knows"}, {"type": "note", "payload": "\0"}, {"type": "note", "key": "refused"}]
    bad += [{"type": "snooze", "payload": 1e15}, {"type": "retry", "payload": "99999 days"}]
    ids = await alone.submit_many([job for one in bad for job in (one, {"type": "note"}, {"type": "note"})])
    good = [id for index, id in enumerate(ids) if index % 3]

    executor = await alone.executor()

    for id in good:
        assert (await alone.reaches({"id": id}, "done"))["attempt"] == 1
    assert "An outcome cannot be stored" in executor.log
    assert executor.exit_code is None


async def test_a_job_due_beyond_every_internal_timeout_runs_once(duetime):
    await duetime.start()
    # Past the wheel's horizon, the topics' retention, and timers of 31 and 32 bits of milliseconds.
    delays = ["3m", "2h", "25 days", "50 days", "36000 days"]
    ids = await duetime.submit_many([{"type": "note", "delay": delay} for delay in delays])
    near = await duetime.submit(delay=3 * LEASE)  # It outlasts leases, sessions, and its dispatcher.
    duetime.alive("dispatcher")[0].kill()
    await duetime.dispatcher()
    await duetime.reaches(near, "done")
    assert [call["id"] for call in duetime.journal()] == [near["id"]]

    await duetime.sql("UPDATE duetime.jobs SET run_at = now() + interval '1s', claimed = false")
    await duetime.drained()

    assert Counter(call["id"] for call in duetime.journal()) == Counter([near["id"], *ids])


async def test_no_slot_is_lost_as_one_dispatcher_hands_over_to_another(alone):
    await alone.start()
    first = int(time.time()) + 1
    request = {"spec": "every 1s", "start_at": datetime.fromtimestamp(first, UTC).isoformat()}
    request |= {"misfire": "run_all", "job": {"type": "note"}}
    created = await alone.call("POST", "/schedules/batch", {"schedules": [request] * 64})
    await eventually(alone.journal)

    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP):
        old = alone.alive("dispatcher")[-1]
        old.signal(number)
        await alone.dispatcher()
    await asyncio.sleep(4)  # The frozen one's shards pass on, and it wakes believing that it still has them.
    old.signal(signal.SIGCONT)
    last = int(time.time()) + 2
    slots = Counter((item["id"], at) for item in created["results"] for at in range(first, last + 1))

    def ran():
        calls = [(call["schedule_id"], call["scheduled_for"]) for call in alone.journal()]
        return Counter(call for call in calls if call[1] <= last)

    await eventually(lambda: ran() >= slots, 60, interval=0.25)
    assert ran() == slots


async def test_a_connection_cut_as_a_no_overlap_schedule_fires_does_not_block_it(alone, postgres):
    with contextlib.closing(Proxy()) as proxy:
        port = await proxy.forward(postgres.port)
        url = alone.database_urls[0].replace(f":{postgres.port}/", f":{port}/")
        await asyncio.gather(
            alone.api(), alone.dispatcher(database_url=url), alone.executor(database_url=url)
        )
        await alone.schedule("every 1s", overlap="skip")

        for when, statement in [
            ("loses_commit", "save_ticks"),
            ("loses_answer", "save_ticks"),
            ("loses_answer", "start_overdue"),
            ("loses_answer", "finish_done"),
        ]:
            proxy.cuts = 0
            setattr(proxy, when, lambda label, statement=statement: label == statement and proxy.cuts < 2)
            await eventually(lambda: proxy.cuts == 2)
            setattr(proxy, when, None)
            now = time.time()
            await eventually(lambda now=now: any(call["scheduled_for"] > now for call in alone.journal()))

    assert set(Counter(call["scheduled_for"] for call in alone.journal()).values()) == {1}


async def test_jobs_do_not_wait_on_a_full_executor_while_another_idles(duetime):
    await duetime.start("--concurrency", 2)
    await duetime.submit_many([{"type": "gate", "payload": "never"}] * 2)
    await eventually(lambda: len(duetime.journal()) == 2)
    idle = await duetime.executor()
    await duetime.settled()  # The full one holds half of the partitions.

    jobs = [await duetime.submit(delay=index / 20) for index in range(40)]

    for job in jobs:
        [call] = await duetime.starts(job)
        assert call["pid"] == idle.worker_pid
    assert not duetime.journal("end")


@pytest.mark.parametrize(("service", "table"), [("dispatcher", "wakeups"), ("executor", "processes")])
async def test_a_service_whose_loop_dies_exits(alone, service, table):
    process = await getattr(alone, service)()
    assert (await process.get("/healthz")).status_code == 200

    await alone.sql(f"DROP TABLE duetime.{table} CASCADE")

    assert await process.exited() != 0


async def test_health_turns_red_while_a_loop_hangs(desk, monkeypatch):
    monkeypatch.setattr(loops, "STUCK_AFTER", 0.2)
    listener = listen("127.0.0.1", 0)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/healthz"

    async def is_red():
        response = await http.get(url)
        return response.status_code == 503 and response.json()["stuck"] == ["hanging"]

    async with (
        loops.Loops() as running,
        Service(desk.store, running).serving(listener),
        httpx.AsyncClient(trust_env=False) as http,
    ):
        assert (await http.get(url)).status_code == 200
        running.run("hanging", asyncio.Event().wait)
        await eventually(is_red)


@pytest.mark.parametrize("start", ["run", "spawn"])
async def test_a_loop_that_dies_of_a_stray_cancellation_does_not_go_quietly(start):
    async def await_what_was_cancelled():
        future = asyncio.get_running_loop().create_future()
        future.cancel()
        await future

    async def serve():
        async with loops.Loops() as running:
            getattr(running, start)(
                "stray", await_what_was_cancelled if start == "run" else await_what_was_cancelled()
            )
            await asyncio.sleep(5)

    with pytest.raises(RuntimeError, match="stray"):
        await serve()
