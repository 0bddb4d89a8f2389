"""What a dispatcher exports."""

from prometheus_client import Counter, Gauge

shards = Gauge("duetime_shards_held", "Shards that this dispatcher holds.", ["database"])
wheel = Gauge("duetime_wheel_hints", "Hints that wait in the timer wheel.", ["database"])
claimed = Counter("duetime_jobs_claimed", "Jobs claimed into the timer wheel.")
published = Counter("duetime_hints_published", "Hints that Kafka took.")
dropped = Counter(
    "duetime_hints_dropped", "Hints left to the pull: Kafka was down, or the lane has no topic."
)
ticks = Counter("duetime_schedule_ticks", "Times that a schedule was advanced.")
