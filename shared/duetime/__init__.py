"""Duetime runs jobs on time. What this package and `duetime.testing` export is public; the rest is not."""

from duetime.app import App
from duetime.job import Job, PermanentError, Retry, Snooze

__all__ = ["App", "Job", "PermanentError", "Retry", "Snooze"]
