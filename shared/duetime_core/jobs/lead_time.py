"""How long before its slot a schedule's job is made. Its id holds the slot's time, so lists must allow for this."""

from datetime import timedelta
from uuid import UUID

from duetime._wire import ids

LEAST_AHEAD, MOST_AHEAD = timedelta(minutes=1), timedelta(minutes=5)


def usual_lead(schedule_id: UUID) -> timedelta:
    """The jobs of schedules that share a slot are made across four minutes, in the order of their ids.

    That is the order in which they are claimed and started. So each of these steps goes through the live table and
    its indexes once from end to end, and not at random.
    """
    return MOST_AHEAD - (MOST_AHEAD - LEAST_AHEAD) * ids.slot_rank(schedule_id)
