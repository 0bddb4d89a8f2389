"""Jobs of a type that no executor knows are not started, cost nothing, and go to the first executor that does."""

from datetime import timedelta

from duetime._wire.lanes import Lane
from duetime_core.db.bookmark import Bookmark
from duetime_core.fleet import presence, queues
from duetime_core.flow import unhandled
from duetime_core.hints import messages
from duetime_core.jobs import starts
from tests.support.desk import LANE
from tests.support.fleet import executor
from tests.support.gate import Gate, submit_many

OVERDUE = "2020-01-01T00:00:00Z"
VERSIONS = "SELECT id, xmin::text FROM duetime.jobs ORDER BY id"


async def join(desk, name, *types, lane=LANE):
    await executor(desk, name, queues=[lane.queue], urgencies=[lane.urgency], types=types)


async def settle(desk):
    while await unhandled.release(desk.database):
        pass
    walked = await unhandled.park(desk.database, {})
    while walked.rest:
        walked = await unhandled.park(desk.database, walked.rest)


async def pull(desk, *types):
    start, until = starts.Start(LANE, "a", 30, types=types), desk.store.now() + timedelta(days=1)
    return [row["id"] for row in await starts.start_overdue(desk.database, start, Bookmark(), until, 5000)]


async def counts(desk):
    queue = (await queues.survey(desk.store)).queues["default"]
    return queue.due, queue.held


async def test_an_old_executor_leaves_a_new_type_alone_for_a_new_one(desk):
    await join(desk, "old", "note")
    await join(desk, "new", "note", "fresh")
    id = await desk.submit(type="fresh", run_at=OVERDUE)
    hints = [messages.encode(id.bytes, 0)]

    await settle(desk)
    assert (
        await starts.start_hinted(desk.database, starts.Start(LANE, "old", 30, types=["note"]), hints) == []
    )
    assert await starts.sift(desk.database, LANE, hints, ["note"]) == []
    assert await pull(desk, "note") == []

    assert await pull(desk, "note", "fresh") == [id]
    for types, mixed in [(["note", "fresh"], {LANE}), (["note"], set())]:
        others = await presence.report_executor(desk.database, "asking", 60, [LANE], types, broker=True)
        assert others.mixed == mixed


async def test_they_are_parked_once_even_behind_a_backlog_and_freed_by_type_and_lane(desk):
    await join(desk, "old", "note")
    await join(desk, "elsewhere", "fresh", lane=Lane("default", "high"))
    await submit_many(desk, 2100, run_at=OVERDUE)
    fresh = await submit_many(desk, 3, type="fresh", run_at=OVERDUE)
    await desk.submit(type="typo", run_at=OVERDUE)

    await settle(desk)
    parked = await desk.sql(VERSIONS)
    await settle(desk)
    assert (await counts(desk), await desk.sql(VERSIONS)) == ((2100, 4), parked)

    await join(desk, "new", "fresh")
    await settle(desk)
    assert await pull(desk, "fresh", "typo") == fresh


async def test_a_lane_with_no_executor_counts_them_as_due_so_that_one_is_started(desk):
    await join(desk, "old", "note")
    await desk.submit(type="fresh", run_at=OVERDUE)
    await settle(desk)
    assert await counts(desk) == (0, 1)

    await presence.leave(desk.database, "old")
    await settle(desk)

    assert await counts(desk) == (1, 0)


async def test_such_a_head_still_blocks_its_sequence(desk):
    await join(desk, "old", "note")
    head = await desk.submit(type="fresh", sequence="a", run_at=OVERDUE)
    await desk.submit(sequence="a", run_at=OVERDUE)
    for _ in range(2):
        await desk.pass_turns()
        await settle(desk)
    assert await counts(desk) == (0, 2)

    await join(desk, "new", "note", "fresh")
    await settle(desk)

    assert await pull(desk, "note", "fresh") == [head]


async def test_they_take_no_permit_from_the_other_types_of_their_limit(desk):
    await join(desk, "old", "note")
    gate = Gate(desk.store)
    await gate.limit(types=["fresh", "note"], concurrency=1)
    await desk.submit(type="fresh", run_at=OVERDUE)
    known = await desk.submit()

    await gate.admit()

    assert await pull(desk, "note") == [known]
