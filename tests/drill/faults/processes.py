"""Services that are killed, frozen or told to stop, or whose clock is wrong."""

import asyncio
import signal
from functools import partial

from tests.drill.faults.catalogue import DISPATCH, SIDE, WORK, fault
from tests.drill.terms import LEASE
from tests.support.waiting import eventually


async def end(service, number, stage, random, begin):
    node = random.choice(stage.all(service))
    async with node.lock:
        await node.serving()
        await stage.at_work(node if service == "executor" else None)
        begin()
        await node.end(number)


async def freeze(service, stage, random, begin):
    """For longer than a lease, or than a dispatcher's hold on its shards."""
    node = random.choice(stage.all(service))
    async with node.lock:
        await node.serving()
        await stage.at_work(node if service == "executor" else None)
        begin()
        halt = node.freeze(LEASE + random.uniform(0.2, 2.5))
        await (stage.while_dispatcher_halts(halt) if service == "dispatcher" else halt)


fault("api-killed", SIDE)(partial(end, "api", signal.SIGKILL))
fault("api-frozen", SIDE)(partial(freeze, "api"))
fault("api-terminated", SIDE)(partial(end, "api", signal.SIGTERM))
fault("dispatcher-killed", DISPATCH)(partial(end, "dispatcher", signal.SIGKILL))
fault("dispatcher-frozen", DISPATCH)(partial(freeze, "dispatcher"))
fault("dispatcher-terminated", DISPATCH)(partial(end, "dispatcher", signal.SIGTERM))
fault("executor-killed", WORK)(partial(end, "executor", signal.SIGKILL))
fault("executor-frozen", WORK)(partial(freeze, "executor"))
fault("executor-terminated", WORK)(partial(end, "executor", signal.SIGTERM))


@fault("rolling-restart", SIDE)
async def restart_everything(stage, random, begin):
    """The three services roll side by side, each one node at a time."""
    begin()
    await asyncio.gather(
        *(restart(stage, stage.all(service)) for service in ("api", "dispatcher", "executor"))
    )


async def restart(stage, nodes):
    for node in nodes:
        async with stage.restarting[node.service], node.lock:
            await node.end(signal.SIGTERM)
            await node.serving()


@fault("clock-wrong", SIDE)
async def start_with_wrong_clocks(stage, random, begin):
    """One node of each service starts minutes ahead or behind, and stays so."""
    nodes = [node for node in stage.nodes if node.clock]
    begin()
    await _set_clocks(stage, nodes, random)
    await asyncio.gather(*(restart(stage, [node]) for node in nodes))


@fault("clock-jumps", SIDE)
async def jump_clocks(stage, random, begin):
    begin()
    for _ in range(2):
        await _set_clocks(stage, [node for node in stage.nodes if node.clock], random)


async def _set_clocks(stage, nodes, random):
    """Waits until a service reports the error, which shows that the fault is real."""
    error = random.choice([-1, 1]) * random.randrange(120, 900)
    for node in nodes:
        node.set_clock(-error if node.service == "api" else error)
    reported = "SELECT FROM duetime.processes WHERE abs((details ->> 'clock_offset')::float - $1) < 5"
    await eventually(lambda: stage.sql(reported, error), 120, interval=0.25)
