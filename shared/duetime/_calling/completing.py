"""Stores a job's outcome in its handler's own transaction, through the SQL function `duetime.complete`."""

import json
from typing import Any

import msgspec

from duetime import _connections
from duetime._wire import encoding, fields
from duetime.errors import Conflict, TooLarge
from duetime.job import Job

_IF_MISSING = (
    "The job is in another database: this connection's lacks Duetime's schema, or has an old one. "
    "`job.complete` needs the job's own."
)
_TRANSACTION_ID = _connections.Call("transaction_id", {}, _IF_MISSING)


def complete(job: Job[Any], connection: Any, result: Any) -> None:
    _connections.require_blocking(connection, "job.acomplete")
    stored = encode_result(result)
    _connections.run(connection, _call(job, stored, _connections.run(connection, _TRANSACTION_ID)))


async def acomplete(job: Job[Any], connection: Any, result: Any) -> None:
    _connections.require_async(connection, "job.complete")
    stored = encode_result(result)
    await _connections.arun(
        connection, _call(job, stored, await _connections.arun(connection, _TRANSACTION_ID))
    )


def not_committed() -> Conflict:
    """To end the job `done` would hide that the handler's writes are lost."""
    return Conflict(
        "The handler returned, but the transaction in which it called `job.complete` has not committed. "
        "Commit it before you return.",
        code="not_committed",
    )


def encode_result(result: Any) -> str:
    encoded = encoding.to_json(result, "result")
    if len(encoded) > fields.MAX_RESULT:
        raise TooLarge(
            f"result: {len(encoded):,} bytes is over the limit of 64 KiB. Store it elsewhere and pass its id.",
            field="result",
        )
    try:
        msgspec.json.decode(encoded, type=msgspec.Raw)  # A Raw within it may hold anything.
    except msgspec.DecodeError as error:
        raise fields.invalid("result", f"it would not be read back: {error}.") from None
    return fields.payload("result", encoded)


def _call(job: Job[Any], result: str, transaction_id: str) -> _connections.Call:
    arguments = {
        "job_id": (job.id, "uuid"),
        "fence": (str(job.fence), "integer"),
        "result": (json.dumps(result), "json"),
        "transaction_id": (transaction_id, "text"),
    }
    return _connections.Call("complete", arguments, _IF_MISSING)
