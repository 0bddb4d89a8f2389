"""What can go wrong between a service and Postgres."""

import asyncio
import time
from functools import partial

from tests.drill.faults.catalogue import DISPATCH, SIDE, WORK, fault
from tests.drill.records import CutOff
from tests.drill.terms import LEASE
from tests.support.waiting import eventually

_WRITES = {
    "api": {"insert_jobs", "cancel_waiting", "edit_job"},
    "dispatcher": {"claim", "save_ticks", "finish_otherwise"},
    "executor": {
        "start_hinted",
        "start_overdue",
        "heartbeat",
        "finish_done",
        "finish_done_and_follow",
        "finish_otherwise",
    },
}


async def fall_silent(service, stage, random, begin):
    node = stage.all(service)[0]
    async with node.lock:
        await node.serving()
        await stage.at_work(node if service == "executor" else None)
        begin()
        since, pids = time.time(), node.pids
        node.proxy.fall_silent()
        halt, deliver = asyncio.sleep(LEASE + random.uniform(1, 2)), random.random() < 0.7
        if service == "dispatcher":
            # Postgres never hears the end of a connection that stays dead.
            await stage.while_dispatcher_halts(halt, ends_locks=deliver)
        else:
            await halt
        node.proxy.resume(deliver=deliver)
        if service == "executor":
            stage.log.write(*(CutOff(pid, since, time.time()) for pid in pids))


fault("api-link-silent", SIDE)(partial(fall_silent, "api"))
fault("dispatcher-link-silent", DISPATCH)(partial(fall_silent, "dispatcher"))
fault("executor-link-silent", WORK)(partial(fall_silent, "executor"))


@fault("commit-answers-lost", WORK)
async def lose_answers(stage, random, begin):
    """On one node of each service, half of the writes commit and are then cut off from their answer."""
    proxies = {node.service: node.proxy for node in stage.nodes if node.proxy}
    begin()
    for service, proxy in proxies.items():
        proxy.cuts = 0
        proxy.loses_answer = lambda label, writes=_WRITES[service]: label in writes and random.random() < 0.5
    try:
        await asyncio.sleep(2)
        await eventually(lambda: all(proxy.cuts for proxy in proxies.values()), 120, interval=0.1)
    finally:
        for proxy in proxies.values():
            proxy.loses_answer = None
