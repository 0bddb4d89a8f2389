"""The columns of a job, from which statements take their column lists. CONTRIBUTING.md says how to add one."""

from duetime._wire.jobs import FIXED_FIELDS, Work

WORK = Work.__struct_fields__
ASKED = (*FIXED_FIELDS, *WORK)
"""What a request sets."""

STATE = (
    "id",
    "scheduled_for",
    "created_at",
    "started_at",
    "first_started_at",
    "schedule_id",
    "backfill_id",
    "fence",
    "executor",
    "previous_result",
)
"""What Duetime sets, and neither an ending nor a replay changes."""

KEPT = (*STATE, *ASKED)
ENDED = (*KEPT, "run_at", "finished_at", "attempt", "status", "result", "error", "attempts")
"""All the columns of `history`."""

LISTS = {
    "work_columns": WORK,
    "asked_columns": ASKED,
    "asked_but_payload": tuple(name for name in ASKED if name != "payload"),
    "kept_columns": KEPT,
    "ended_columns": ENDED,
    # A waiting run follows an edit of its schedule in these. It keeps the expiry that it was made with.
    "followed_columns": tuple(name for name in WORK if name != "expires_after"),
    # A backfill's job is of low urgency, so it may wait long, and must not expire.
    "backfilled_columns": tuple(name for name in WORK if name not in ("urgency", "expires_after")),
}
