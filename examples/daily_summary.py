"""Send each customer a summary of yesterday, at about 09:00 on that customer's own clock.

duetime dev examples.daily_summary:app
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from zoneinfo import ZoneInfo

from duetime import App, Client, ItemResult, Job

app = App()


@dataclass
class Customer:
    id: int
    time_zone: str


def subscribe(duetime: Client, customers: Iterable[Customer]) -> list[ItemResult]:
    """Takes any number, and is safe to repeat: only the schedule of a customer who has moved changes."""
    schedules = (
        {
            "name": f"summary/{customer.id}",
            "spec": "0 9 * * *",
            "time_zone": customer.time_zone,
            "spread": "15m",  # So that a zone's customers are not all due in one second.
            "job": {"type": "send_summary", "payload": customer, "urgency": "low"},
        }
        for customer in customers
    )
    return duetime.create_schedules(schedules, on_conflict="update")


def unsubscribe(duetime: Client, customer: Customer) -> None:
    duetime.delete_schedule_by_name(f"summary/{customer.id}")


@app.handler("send_summary")
async def send_summary(job: Job[Customer]) -> str:
    # From the slot and not the clock, so that a retry after midnight still covers the same day.
    day = job.scheduled_for.astimezone(ZoneInfo(job.payload.time_zone)).date() - timedelta(days=1)
    message = f"To customer {job.payload.id}: your summary of {day}."
    print(message, flush=True)
    return message
