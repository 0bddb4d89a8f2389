"""Remind a guest an hour before a meeting, however often the meeting is moved.

duetime dev examples.reminder:app
"""

from contextlib import suppress
from datetime import timedelta

from pydantic import AwareDatetime, BaseModel

from duetime import App, Client, Conflict, Job, NotFound

NOTICE = timedelta(hours=1)

app = App()


class Meeting(BaseModel):
    id: int
    guest: str
    starts_at: AwareDatetime


def book_or_move(duetime: Client, meeting: Meeting) -> bool:
    """One call makes the reminder or moves it, so there are never two. False if it has already gone out."""
    try:
        duetime.put(
            "remind",
            meeting,
            key=f"meeting-{meeting.id}",
            run_at=meeting.starts_at - NOTICE,
            expires_after=NOTICE,  # After an outage, nobody is reminded of a meeting that has begun.
        )
    except Conflict:
        return False
    return True


def call_off(duetime: Client, meeting: Meeting) -> None:
    with suppress(NotFound, Conflict):
        duetime.cancel_by_key("remind", f"meeting-{meeting.id}")


@app.handler("remind")
def remind(job: Job[Meeting]) -> str:
    message = f"To {job.payload.guest}: your meeting starts at {job.payload.starts_at:%H:%M %Z}."
    print(message, flush=True)
    return message
