"""Jobs of a sequence run one at a time, in the order in which they were accepted, whatever happens to them."""

import asyncio
import random
from collections import defaultdict
from datetime import timedelta
from uuid import UUID, uuid4

import asyncpg
import pytest

from duetime import aenqueue
from duetime._wire.ids import shard_of
from duetime._wire.requests import JobEdit
from duetime.errors import Invalid, SetupError
from duetime_cli.commands.shards import _rebalance as rebalance
from duetime_core import replays
from duetime_core.db.bookmark import Bookmark
from duetime_core.db.cluster import Store
from duetime_core.db.database import Session
from duetime_core.db.schema import migrate
from duetime_core.jobs import edits, finishes, starts, submit
from duetime_core.schedules import edits as schedule_edits
from duetime_core.schedules import reads as schedule_reads
from tests.support.databases import founded
from tests.support.desk import LANE, OWNER, Desk, request
from tests.support.gate import Gate, submit_many

LEFT = "SELECT key FROM duetime.sequence_heads UNION ALL SELECT key FROM duetime.sequence_wakeups"


@pytest.fixture
async def application(database_url):
    connection = await asyncpg.connect(database_url)
    yield connection
    await connection.close()


async def start(desk):
    await desk.pass_turns()
    return await desk.pull()


async def run_all(desk):
    """The ids in the order in which they ran. Only one job may start at a time."""
    ran = []
    while started := await start(desk):
        [only] = started
        assert await start(desk) == []
        await desk.finish(only)
        ran.append(only.id)
    return ran


async def edit(desk, id, **fields):
    return await edits.edit(desk.store, id, None, request(JobEdit, **fields))


async def test_jobs_run_in_the_order_given_whatever_their_times_and_leave_nothing_behind(desk):
    placed = [desk.placed(sequence="a", run_at=f"20{20 - n}-01-01T00:00:00Z") for n in range(5)]
    ids = [job.id for job in await submit.submit(desk.database, placed)]
    ids.append(await desk.submit(sequence="a", key="k"))

    assert await desk.start(*ids) == []
    assert await run_all(desk) == ids
    assert await desk.sql(LEFT) == []


async def test_other_sequences_other_owners_and_plain_jobs_do_not_wait(desk, application):
    await submit_many(desk, 2, sequence="a")
    await submit_many(desk, 2, sequence="b")
    await desk.submit()
    await aenqueue(application, "note", sequence="a", owner="other")

    assert len(await start(desk)) == 4


@pytest.mark.parametrize("kind", ["failed", "timed_out", "snoozed", "released", "crash"])
async def test_the_head_keeps_its_place_and_does_not_collide_with_its_waiting_twin(desk, kind):
    ids = await submit_many(desk, 2, sequence="a", backoff={"initial": 0})
    [head] = await start(desk)

    if kind == "crash":
        await desk.expire_leases()
        await desk.sweep()
        assert (await desk.finish(head)).stale == 1
    else:
        await desk.finish(head, kind=kind, delay=60)
        assert await start(desk) == []
        await edit(desk, head.id, delay=0)

    assert await run_all(desk) == ids


@pytest.mark.parametrize("way_out", ["replay", "cancel"])
async def test_a_dead_head_blocks_even_jobs_that_come_later(desk, way_out):
    head = await desk.submit(sequence="a")
    await desk.finish(*await start(desk), kind="rejected")
    await desk.pass_turns()
    later = await desk.submit(sequence="a")
    assert await start(desk) == []

    await (replays.replay_one if way_out == "replay" else edits.cancel)(desk.store, head, None)

    assert await run_all(desk) == ([head, later] if way_out == "replay" else [later])
    assert await desk.sql(LEFT) == []


async def test_jobs_that_are_cancelled_or_expire_give_up_their_place(desk):
    head, second, third = await submit_many(desk, 3, sequence="a", delay="1h")
    expiring = await desk.submit(sequence="a", expires_after=0.001)
    last = await desk.submit(sequence="a")
    assert await start(desk) == []

    await edits.cancel_all(desk.database, [head, third], "waiting")
    await desk.sweep()
    assert await start(desk) == []
    await edits.cancel(desk.store, second, None)

    assert await run_all(desk) == [last]
    assert (await desk.job(expiring)).status == "skipped"


async def test_an_edit_changes_neither_the_place_nor_the_sequence(desk):
    ids = await submit_many(desk, 3, sequence="a")

    await edit(desk, ids[2], run_at="2020-01-01T00:00:00Z", payload=1, sequence="a")
    for other in ("b", None):
        with pytest.raises(Invalid, match=r"sequence: .* cannot be changed"):
            await edit(desk, ids[1], sequence=other)

    assert await run_all(desk) == ids


async def test_a_turn_that_meets_a_locked_job_is_neither_lost_nor_given_to_the_next(desk, application):
    ids = await submit_many(desk, 2, sequence="a")

    async with application.transaction():
        await application.execute("SELECT FROM duetime.jobs WHERE id = $1 FOR UPDATE", ids[0])
        assert await start(desk) == []

    assert await run_all(desk) == ids


async def test_a_job_that_takes_over_a_cancelled_key_keeps_its_place_in_a_bulk_submit(desk):
    await edits.cancel(desk.store, await desk.submit(sequence="a", key="1", payload="old"), None)

    made = await submit.submit(desk.database, [desk.placed(sequence="a", key=key) for key in "0123"])

    assert await run_all(desk) == [job.id for job in made]


async def test_a_long_transaction_holds_nothing_up_and_its_job_waits_for_the_running_one(desk, application):
    async with application.transaction():
        early = UUID((await aenqueue(application, "note", sequence="é")).id)
        first, second = await submit_many(desk, 2, sequence="é")
        [running] = await start(desk)
    assert (running.id, await start(desk)) == (first, [])

    await desk.finish(running)

    assert await run_all(desk) == [early, second]
    assert shard_of(early) == shard_of(first)


async def test_enqueue_and_the_api_agree_on_a_key_within_a_sequence(desk, application):
    id = await desk.submit(sequence="é", key="k")

    answers = [await aenqueue(application, "note", key="k", sequence=each) for each in ("é", "b", None)]

    assert [answer.outcome for answer in answers] == ["existing", "created", "created"]
    assert answers[0].id == str(id)


async def test_a_job_passes_its_sequence_and_then_its_limit(desk):
    gate = Gate(desk.store)
    await gate.limit(concurrency=1)
    first, second = await submit_many(desk, 2, sequence="a")
    other = await desk.submit(sequence="b")

    ran = []
    for _ in range(3):
        assert await start(desk) == []
        await gate.admit()
        [only] = await start(desk)
        await desk.finish(only)
        ran.append(only.id)

    assert ran == [first, second, other]


async def test_a_schedules_job_joins_when_it_is_due_and_keeps_its_retries(desk):
    soon = desk.store.now() + timedelta(seconds=3)
    schedule = await desk.schedule("every 1m", start_at=soon, job={"type": "note", "sequence": "a"})
    await desk.tick()
    [run] = await desk.runs(schedule)
    assert await start(desk) == []
    earlier = await desk.submit(sequence="a")
    assert await run_all(desk) == [earlier]

    await desk.sql("UPDATE duetime.jobs SET parked_due = now()")
    [head] = await start(desk)
    await desk.finish(head, kind="failed", delay=3600)
    await desk.sql("UPDATE duetime.schedule_progress SET next_slot = now(), wake_at = now()")
    await desk.tick()

    assert (str(head.id), (await desk.job(head.id)).status) == (str(run.id), "waiting")
    assert shard_of(head.id) == shard_of(earlier)
    with pytest.raises(Invalid, match=r"job\.sequence"):
        await desk.edit_schedule(schedule, job={"sequence": "b"})


async def test_a_replayed_run_goes_before_its_schedules_next_run(desk):
    schedule = await desk.schedule("0 0 1 1 *", job={"type": "note", "sequence": "a"})
    first = UUID((await schedule_edits.trigger(desk.store, schedule, None)).id)
    await desk.finish(*await start(desk), kind="rejected")
    second = UUID((await schedule_edits.trigger(desk.store, schedule, None)).id)
    assert await start(desk) == []

    await replays.replay_one(desk.store, first, None)

    assert await run_all(desk) == [first, second]


async def test_an_edited_run_that_a_pause_held_still_waits_for_its_sequence(desk):
    blocker = await desk.submit(sequence="a")
    soon = desk.store.now() + timedelta(seconds=3)
    job = {"type": "note", "sequence": "a"}
    schedule = await desk.schedule("every 1h", start_at=soon, overlap="allow", job=job)
    await desk.tick()
    [run] = await desk.runs(schedule)
    await edit(desk, id := UUID(str(run.id)), delay="1m")

    for paused in (True, False):
        await schedule_edits.set_paused(desk.database, [schedule], paused=paused)
    await edit(desk, id, delay=0)

    assert await run_all(desk) == [blocker, id]


async def test_a_finish_gives_the_next_job_its_turn_unless_that_job_is_locked(desk, application):
    _, second, third = await submit_many(desk, 3, sequence="a")
    await desk.finish(*await start(desk))
    [head] = await desk.pull()

    async with application.transaction():
        await application.execute("SELECT FROM duetime.jobs WHERE id = $1 FOR UPDATE", third)
        await desk.finish(head)

    assert (head.id, await desk.pull()) == (second, [])
    assert await run_all(desk) == [third]


async def test_a_job_that_comes_while_the_last_one_is_being_finished_is_not_forgotten(desk, application):
    await desk.submit(sequence="a")
    [head] = await start(desk)

    async with application.transaction():
        await finishes.finish(Session(application), [head])
        late = await desk.submit(sequence="a")
        assert await start(desk) == []

    assert await run_all(desk) == [late]


async def test_a_start_that_began_before_the_heads_finish_is_recorded_after_it(desk, application):
    first, second = await submit_many(desk, 2, sequence="a")
    [head] = await start(desk)

    async with application.transaction():
        await desk.finish(head)
        late, until = starts.Start(LANE, "a", lease=30), desk.store.now() + timedelta(days=1)
        await starts.start_overdue(Session(application), late, Bookmark(), until, 1)

    assert (await desk.job(first)).finished_at <= (await desk.job(second)).started_at


async def test_many_writers_at_once_neither_break_the_order_nor_lose_a_wakeup(desk):
    chance, accepted, ran, running = random.Random(1), defaultdict(list), defaultdict(list), set()

    async def produce(sequence):
        for _ in range(25):
            accepted[sequence].append(await desk.submit(sequence=sequence))
            await asyncio.sleep(chance.random() / 50)

    async def work():
        while sum(map(len, ran.values())) < 100:
            for outcome in await start(desk):
                sequence = (await desk.job(outcome.id)).sequence
                assert sequence not in running
                running.add(sequence)
                await asyncio.sleep(chance.random() / 200)
                running.remove(sequence)
                if not (fails := chance.random() < 0.2):
                    ran[sequence].append(outcome.id)
                await desk.finish(outcome, kind="failed" if fails else "done")

    async with asyncio.timeout(60):
        await asyncio.gather(*map(produce, "abcd"), work(), work(), work())

    assert ran == accepted
    await desk.pass_turns()
    assert await desk.sql(LEFT) == []


async def test_thousands_of_sequences_leave_nothing_behind(desk):
    await submit.submit(desk.database, [desk.placed(sequence=str(n)) for n in range(2500)])

    done = 0
    while started := await start(desk):
        done += (await desk.finish(*started)).stored["done"]

    assert (done, await desk.sql(LEFT)) == (2500, [])


async def test_a_move_of_shards_keeps_each_head_and_the_order(new_database):
    urls = [new_database(), new_database(migrated=False)]
    async with Store(urls[:1]) as store:
        desk = Desk(store)
        ids = await submit_many(desk, 3, sequence="a")
        await desk.finish(*await start(desk), kind="rejected")
    await migrate(urls)

    await rebalance(urls, (desk.database.name,), dry_run=False)

    async with Store(urls[1:]) as store:
        desk = Desk(store)
        ids.append(await desk.submit(sequence="a"))
        assert await start(desk) == []
        await replays.replay_one(store, ids[0], None)
        assert await run_all(desk) == ids


async def test_with_several_databases_a_named_schedule_is_found_in_its_sequences_shard(new_database):
    urls = await founded(new_database, 2)
    async with Store(urls) as store:
        desk = Desk(store)
        for name in "abcdef":
            id = await desk.schedule("every 1h", name=name, job={"type": "note", "sequence": "s"})

            assert shard_of(id) == desk.placed(sequence="s").shard
            assert await schedule_reads.id_by_name(store, OWNER, name) == id
            assert await desk.schedule("every 1h", name=name) == id

    connection = await asyncpg.connect(urls[0])
    with pytest.raises(SetupError, match=r"sequence: .* Submit through the API"):
        await aenqueue(connection, "note", sequence="s")
    await connection.close()


async def test_executors_are_told_of_new_heads_unless_the_caller_can_start_the_only_one(desk, application):
    heard = asyncio.Queue()
    await application.add_listener("duetime_pull", lambda *notice: heard.put_nowait(notice[-1]))

    async def is_told(*types):
        for type in types:
            await submit_many(desk, 2, type=type, sequence=str(uuid4()))
        started = await start(desk)
        assert await were_notices()
        finished = await desk.finish(*started)
        await finished.heads.announce(desk.database, lambda _, type: type == "known")
        assert len(await desk.pull()) == len(types)
        return await were_notices()

    async def were_notices():
        await application.execute("NOTIFY duetime_pull, 'end'")
        notices = []
        while (notice := await heard.get()) != "end":
            notices.append(notice)
        return bool(notices)

    assert [await is_told("known"), await is_told("other"), await is_told("known", "known")] == [
        False,
        True,
        True,
    ]
