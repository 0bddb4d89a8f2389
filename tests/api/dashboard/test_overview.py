"""The overview's findings, and what a key that is not an admin's is shown, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.fleet import add_jobs, dispatcher, executor

pytestmark = [pytest.mark.long, pytest.mark.asyncio(loop_scope="module")]


async def test_every_finding_is_named_and_can_be_opened(site):
    await dispatcher(site.desk)
    await site.open()
    await site.shows("No executor is running.")

    await executor(site.desk)
    await site.shows("All is well.")

    schedule = await site.desk.schedule("every 1h", name="backup", misfire_grace="2h")
    await site.desk.pass_time(hours=1)
    await site.desk.tick()
    await site.desk.finish(*await site.desk.pull(), kind="rejected", error="Disk full")
    # Its queue is behind from the start. Otherwise that finding would appear after 10 s, and change the count.
    await add_jobs(site.desk, 1, type="typo", late="30s")
    await add_jobs(site.desk, 6, queue="'q' || n")
    found = site.page.get_by_role("region", name="Needs attention")
    await expect(found.get_by_role("link", include_hidden=True)).to_have_count(9)
    await found.get_by_text("4 more").click()
    await expect(found.get_by_role("link")).to_have_count(9)
    await site.shows("has a handler for the type 'typo'", "The last run of the schedule 'backup'")
    await site.shows("The queue default is behind.")

    await found.get_by_role("link", name="Open the schedule").click()
    await expect(site.page.get_by_role("heading", level=1)).to_have_text("backup")
    assert str(schedule) in site.page.url


async def test_a_reader_sees_its_own_queues_and_no_fleet(site):
    await executor(site.desk, "secret_host", queues=["secret_queue"])
    await add_jobs(site.desk, 5, owner="other", queue="'secret_queue'", late="1h")
    await site.desk.submit(queue="mine")

    await site.open(role="read")
    for place, text in [
        ("queues", "mine"),
        ("fleet", "Only an admin"),
        ("", "The queue mine has no executor"),
    ]:
        await site.visit(place)
        await site.shows(text)
        await expect(site.main).not_to_contain_text("secret")


async def test_totals_that_leave_out_queues_do_not_claim_that_nothing_is_due(site):
    later = [{"type": "note", "queue": f"a{number}", "delay": "1h"} for number in range(1001)]
    made = await site.api.http.post("/jobs/batch", json={"jobs": [*later, {"type": "note", "queue": "late"}]})
    made.raise_for_status()

    await site.open()
    await site.shows("0+ due now")
