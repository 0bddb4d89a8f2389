"""A hint tells executors that a job is due. It has no authority: only the database starts a job.

It is 25 bytes: the format (1), the job's id, and its due time in microseconds since 1970, big-endian and
signed. Hints stay bytes from the claim to the start, because millions pass at once.
"""

import struct

SIZE = 25
ID, DUE = slice(1, 17), slice(17, 25)
SHARD_BYTE = 16
"""This byte modulo `SHARDS` is the job's shard."""

_FORMAT = 1
_LAYOUT = struct.Struct(">B16sq")


def encode(job_id: bytes, due: float) -> bytes:
    return _LAYOUT.pack(_FORMAT, job_id, round(due * 1e6))


def encode_many(job_ids: list[bytes], due: float) -> list[bytes]:
    microseconds = round(due * 1e6)
    return [_LAYOUT.pack(_FORMAT, job_id, microseconds) for job_id in job_ids]


def only_hints(records: list[bytes | None]) -> list[bytes]:
    return [record for record in records if record and len(record) == SIZE and record[0] == _FORMAT]


def due_of(hint: bytes) -> float:
    return seconds(hint[DUE])


def seconds(due: bytes) -> float:
    """Converts a hint's due time to seconds since 1970."""
    return int.from_bytes(due, signed=True) / 1e6
