"""The terms on which a drill is judged: every bound and allowance, and what may excuse a wait.

They are written out, and nothing that judges imports Duetime, so a slower product cannot widen its own excuse.
Times are in seconds.
"""

LEASE = 3
"""What the drill sets."""

# These three are from docs/guarantees.md.
PROMISED = {"start": 3.0, "restart": 8.0}
SILENT_FOR = 10.0
"""How long services wait for a database that stops answering and closes no connection."""
LOCKED_FOR = 5.0
"""How long a dispatcher that is frozen or cut off keeps the schedules that it had locked."""

WAKING = 2.0
"""How long a process that was frozen has to notice."""
TO_STOP = 8.0
"""From an interrupt's acknowledgement to the end of a handler that heeds it."""
TO_CALL = 0.5
"""No handler sees a start. Each call is taken to have started at most this much earlier."""
MOST_DISTURBANCES = 2
"""How often one job may take down a process that it shares."""
WATCHDOG_STATUS = 50

OUTAGES = {
    "postgres-restarted",
    "postgres-crashed",
    "postgres-crashed-mid-sweep",
    "postgres-frozen",
    "postgres-full",
    "postgres-read-only",
    "postgres-failover",
    "postgres-failover-silent",
}
"""The faults that take a database away. No other may keep a job from starting."""
LOSE_EXECUTORS = {"executor-killed", "executor-frozen", "executor-link-silent", "handler-exits"}
"""Under these the sixth promise is kept only if restarts were timed too."""
LOSE_LEASES = OUTAGES | {"executor-killed", "executor-frozen", "executor-link-silent", "commit-answers-lost"}
"""Under these a lease may run out with no supervisor to say why."""
