"""The routes about queues and the installation as a whole."""

from msgspec import structs

from duetime.model import fields
from duetime.model.records import InstallationStatus, Page, QueueRecord
from duetime.model.requests import QueueEdit, Request
from duetime.store import fleet, queues
from duetime_api.routes.paging import Cursor, Limit
from duetime_api.routing import Call, Routes

routes = Routes("Queues and health")


class QueueQuery(Request, kw_only=True):
    limit: Limit = 1000
    cursor: Cursor | None = None


@routes.add("GET /queues", "read", {200: Page[QueueRecord]})
async def list_queues(call: Call, query: QueueQuery) -> Page[QueueRecord]:
    """List queues by name, with their counts over all owners."""
    found, partial = await call.backend.survey.get()
    names = [name for name in found if name > (query.cursor or "")]
    items = [structs.replace(found[name], types={}) for name in names[: query.limit]]
    return Page(items, items[-1].name if len(names) > query.limit else None, partial)


@routes.add("GET /queues/{name}", "read", {200: QueueRecord})
async def get_queue(call: Call) -> QueueRecord:
    """Get a queue, with its counts by type over all owners.

    One that has never been used is empty.
    """
    name = fields.queue("name", call.path["name"])
    return (await call.backend.survey.get()).queues.get(name) or QueueRecord(name=name)


@routes.add("PATCH /queues/{name}", "admin", {200: QueueRecord})
async def edit_queue(call: Call, body: QueueEdit) -> QueueRecord:
    """Pause or resume a queue. While it is paused its jobs wait, and those that are running go on."""
    await queues.set_paused(call.backend.store, fields.queue("name", call.path["name"]), body.paused)
    call.backend.survey.forget()
    return await get_queue(call)


@routes.add("GET /status", "read", {200: InstallationStatus})
async def get_status(call: Call) -> InstallationStatus:
    """Get the databases, shards, dispatchers, executors and broker."""
    return await fleet.status(call.backend.store)
