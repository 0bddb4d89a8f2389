"""A turn costs no more beside a crowd of jobs that wait for sequences or for a handler."""

import pytest

from duetime_core.flow import sequences, unhandled
from tests.core.db.test_plans import pages  # noqa: F401
from tests.support.fleet import executor
from tests.support.gate import submit_many

CROWD = """
    INSERT INTO duetime.jobs (id, run_at, parked_due, parked_for, scheduled_for, claimed, backoff_initial,
                              backoff_max, max_attempts, queue, urgency, type, owner, sequence, sequence_place, payload)
    SELECT gen_random_uuid(), duetime.parked_run_at(), now(), CASE WHEN n % 3 = 2 THEN 'type' ELSE 'sequence' END,
           now(), true, 1, 1, 1, 'default', 'normal', 'typo', 'default',
           CASE WHEN n % 3 = 0 THEN 'a' ELSE n::text END, n + 1000, 'null'
    FROM generate_series(1, 15000) AS n;
    INSERT INTO duetime.sequence_heads SELECT n, gen_random_uuid() FROM generate_series(1, 15000) AS n
"""


@pytest.mark.parametrize("analysed", [False, True])
async def test_a_long_sequence_many_sequences_and_unknown_types_add_nothing(desk, pages, analysed):  # noqa: F811
    await executor(desk)
    *_, last = await submit_many(desk, 5, sequence="a")

    async def one_round():
        await desk.pass_turns()
        await unhandled.release(desk.database)
        await unhandled.park(desk.database, {})
        await sequences.standing(desk.database, last, 10)
        assert (await desk.finish(*await desk.pull())).heads.due

    await one_round()  # Plans are made and kept now.
    async with desk.database.direct() as connection:
        await connection.execute(CROWD + ("; ANALYZE" if analysed else ""))
    if analysed:
        await one_round()  # New statistics mean new plans, and the planner reads pages of its own, once.
    pages.clear()
    await one_round()

    assert {"pass_turns", "finish_done_and_follow", "place_due_runs"} <= pages.keys()
    assert {"release_handled_jobs", "park_unhandled_jobs"} <= pages.keys()
    assert {name: runs for name, runs in pages.items() if max(runs) > 100} == {}
