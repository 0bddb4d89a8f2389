"""What a dispatcher exports."""

from prometheus_client import Counter, Gauge

shards = Gauge("duetime_shards_held", "Shards that this dispatcher holds.", ["database"])
wheel = Gauge("duetime_wheel_hints", "Hints that wait in the timer wheel.", ["database"])
claimed = Counter("duetime_jobs_claimed", "Jobs claimed into the timer wheel.")
ticks = Counter("duetime_schedule_ticks", "Times that a schedule was advanced.")
