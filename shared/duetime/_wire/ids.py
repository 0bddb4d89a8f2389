"""Ids are version 7 UUIDs: they sort by time, and their last six bits are their shard."""

import hashlib
import os
from datetime import datetime, timedelta
from uuid import UUID

from duetime._time import EPOCH

SHARDS = 64
FIRST_ID = UUID(int=0)
LAST_ID = UUID(int=2**128 - 1)

_MICROSECOND = timedelta(microseconds=1)
_VERSION_AND_VARIANT = 0x7 << 76 | 0b10 << 62


def shard_of(id: UUID) -> int:
    return id.int % SHARDS


def digest(*parts: str) -> bytes:
    """Hashes a key or a name. No part may hold a newline. `duetime.key_digest` computes the same in SQL."""
    return hashlib.sha256("\n".join(parts).encode()).digest()[:16]


def key_digest(owner: str, type: str, key: str, sequence: str | None) -> bytes:
    return digest(owner, type, key) if sequence is None else digest(owner, type, key, sequence)


def shard_of_sequence(owner: str, sequence: str) -> int:
    """All jobs of a sequence are in one shard, and so are their keys. `duetime.shard_for` computes the same."""
    return shard_of_digest(digest(owner, sequence))


def shard_of_batch_key(owner: str, key: str) -> int:
    return shard_of_digest(digest(owner, "", key))


def shard_of_digest(value: bytes) -> int:
    return value[-1] % SHARDS


def new_ids(now: datetime, shards: list[int]) -> list[UUID]:
    return [UUID(bytes=id) for id in new_id_bytes(now, shards)]


def new_id_bytes(now: datetime, shards: list[int]) -> list[bytes]:
    """One rising id for each given shard, so that a batch lands together at the end of an index."""
    first = _time_bits(now) | int.from_bytes(os.urandom(7)) >> 1 << 6
    return [(first + index * SHARDS + shard).to_bytes(16) for index, shard in enumerate(shards)]


def slot_id(schedule_id: UUID, slot: datetime) -> UUID:
    """The id of a slot's job. It is the same whoever derives it, so one slot cannot get two jobs."""
    return UUID(int=_time_bits(slot) | _noise(schedule_id) << 6 | shard_of(schedule_id))


def slot_rank(schedule_id: UUID) -> float:
    """Where this schedule's job sorts among the jobs of all schedules for one slot, from 0 to 1."""
    return _noise(schedule_id) / 2**56


def then_id(id: UUID) -> UUID:
    """The id of the job that follows a job or a batch, in the same shard. `duetime.then_id` computes the same."""
    return UUID(bytes=id.bytes[:9] + hashlib.sha256(id.bytes).digest()[:6] + id.bytes[15:])


def first_id_at(time: datetime) -> UUID:
    """Ids made before this time sort below the answer, and the rest above it."""
    return UUID(int=_time_bits(max(time, EPOCH)))


def time_of(id: UUID) -> datetime:
    """The time in an id. Any UUID gives some time, so a cursor that was tampered with does no harm."""
    milliseconds, microseconds = min(id.int >> 80, 2**47), (id.int >> 64 & 0xFFF) // 4
    return EPOCH + timedelta(milliseconds=milliseconds, microseconds=microseconds)


def fraction(id: UUID, purpose: bytes) -> float:
    """A number in [0, 1) that is stable for an id, and unrelated between purposes."""
    return int.from_bytes(hashlib.blake2b(id.bytes, digest_size=6, person=purpose).digest()) / 2**48


def _noise(schedule_id: UUID) -> int:
    return int.from_bytes(hashlib.blake2b(schedule_id.bytes, digest_size=7).digest())


def _time_bits(time: datetime) -> int:
    milliseconds, microseconds = divmod((time - EPOCH) // _MICROSECOND, 1000)
    return milliseconds << 80 | microseconds * 4 << 64 | _VERSION_AND_VARIANT
