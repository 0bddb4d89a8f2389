"""How long before its slot a schedule's job is made. Its id holds the slot's time, so lists must allow for this."""

from datetime import timedelta
from uuid import UUID

from duetime._wire import ids

_SHORTEST, _LONGEST = timedelta(minutes=1), timedelta(minutes=5)
EARLIER_IN_A_CROWD = timedelta(minutes=15)
"""Millions of jobs for one slot cannot be made in four minutes. See `schedules/crowds.py`."""
MOST_AHEAD = _LONGEST + EARLIER_IN_A_CROWD


def usual_lead(schedule_id: UUID) -> timedelta:
    """The jobs of schedules that share a slot are made across four minutes, in the order of their ids.

    That is the order in which they are claimed and started. So each of these steps goes through the live table and
    its indexes once from end to end, and not at random.
    """
    return _LONGEST - (_LONGEST - _SHORTEST) * ids.slot_rank(schedule_id)
