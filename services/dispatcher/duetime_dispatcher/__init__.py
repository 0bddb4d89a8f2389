"""The dispatcher: makes jobs from schedules, publishes hints on time, takes back expired leases."""
