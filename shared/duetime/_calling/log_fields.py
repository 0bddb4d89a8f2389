"""Puts the running job's ids on every log record, so that an app's own log format can use them."""

import functools
import logging
from typing import Any

from duetime.job import Job, current

NO_JOB = dict.fromkeys(("job_id", "job_type", "attempt", "group", "trace_id"))


def of(job: Job[Any]) -> dict[str, object]:
    fields: dict[str, object] = {"job_id": job.id, "job_type": job.type, "attempt": job.attempt}
    if job.group:
        fields["group"] = job.group
    return fields | {"trace_id": job.traceparent[3:35]} if job.traceparent else fields


@functools.cache
def add_to_records() -> None:
    """It lasts for the life of the process, and further calls do nothing."""
    make_record = logging.Logger.makeRecord

    # With a record factory, a call that passes `extra={"job_id": ...}` of its own would raise KeyError.
    def with_job_fields(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        for name, value in (NO_JOB | of(job) if (job := current.get()) else NO_JOB).items():
            record.__dict__.setdefault(name, value)
        return record

    logging.Logger.makeRecord = with_job_fields  # type: ignore[method-assign]
