"""Presence rows written as the services write them, for tests that need a fleet in a given state."""

from duetime.model.lanes import URGENCIES, Lane
from duetime.store import claims, fleet


async def executor(desk, name="a", **details):
    usual = {"queues": ["default"], "urgencies": URGENCIES, "types": ["note"], "concurrency": 10}
    details = usual | {"running": 0, "draining": False, "broker": None} | details
    await fleet.register_lanes(
        desk.database, [Lane(q, u) for q in details["queues"] for u in details["urgencies"]]
    )
    await fleet.report(desk.database, "executor", name, 600, **details)


async def dispatcher(desk, broker=None):
    await fleet.report(desk.database, "dispatcher", "d", 600, broker=broker)
    await claims.lease_shards(desk.database, "d")
