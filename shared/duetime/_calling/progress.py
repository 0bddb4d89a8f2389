"""Checks what a handler passes to `progress`, `checkpoint` and `complete`, in an executor and in tests alike."""

import asyncio
from concurrent.futures import Future
from typing import Any

import msgspec

from duetime._calling import completing, django_connections
from duetime._wire import encoding, fields
from duetime.errors import TooLarge
from duetime.job import Job

MAX_CHECKPOINT = 64 * 1024
MAX_MESSAGE = 255
_MAX_AMOUNT = 2.0**63

Report = tuple[float, float | None, str | None]
"""How much is done, of how much, and the message."""

read_checkpoint = msgspec.json.Decoder(float_hook=float).decode


class CheckingKeeper(msgspec.Struct):
    """A subclass says where reports and checkpoints go."""

    def note(self, job: Job[Any], report: Report) -> None:
        raise NotImplementedError

    def store(self, job: Job[Any], checkpoint: str) -> Future[None]:
        """The future ends once the checkpoint is durable."""
        raise NotImplementedError

    def progress(self, job: Job[Any], done: float, total: float | None, message: str | None) -> None:
        if message is not None:
            if not isinstance(message, str):
                raise fields.invalid("message", f"{fields.shown(message)} is not text. Pass a str.")
            message = message[:MAX_MESSAGE]
        self.note(job, (_amount("done", done), None if total is None else _amount("total", total), message))

    def checkpoint(self, job: Job[Any], value: Any) -> None:
        if django_connections.in_own_block():
            raise fields.invalid(
                "checkpoint",
                "it would outlive a rollback, and the next attempt would skip the work. "
                "Move it after the `atomic()` block.",
            )
        text = encode_checkpoint(value)
        self.store(job, text).result()
        job.checkpointed = read_checkpoint(text)

    async def acheckpoint(self, job: Job[Any], value: Any) -> None:
        text = encode_checkpoint(value)
        await asyncio.wrap_future(self.store(job, text))
        job.checkpointed = read_checkpoint(text)

    def complete(self, job: Job[Any], connection: Any, result: Any) -> None:
        completing.complete(job, connection, result)
        job._awaits_commit = True

    async def acomplete(self, job: Job[Any], connection: Any, result: Any) -> None:
        await completing.acomplete(job, connection, result)
        job._awaits_commit = True


def encode_checkpoint(value: Any) -> str:
    json = encoding.to_json(value, "checkpoint")
    if len(json) > MAX_CHECKPOINT:
        raise TooLarge(
            f"checkpoint: {len(json):,} bytes is over the limit of 64 KiB. Store it elsewhere and pass its id.",
            field="checkpoint",
        )
    text = fields.payload("checkpoint", json)
    try:
        read_checkpoint(text)  # A Raw within it may hold anything.
    except msgspec.DecodeError as error:
        raise fields.invalid("checkpoint", f"it would not be read back: {error}.") from None
    return text


def _amount(field: str, value: float) -> float:
    try:
        if 0 <= value <= _MAX_AMOUNT:
            return float(value)
    except (TypeError, ValueError, ArithmeticError):
        pass
    raise fields.invalid(field, f"{fields.shown(value)} must be a number from 0 to 2**63.")
