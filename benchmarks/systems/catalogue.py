"""Every system, in the order in which they take their turns."""

from benchmarks.systems.base import System
from benchmarks.systems.ceiling import Ceiling
from benchmarks.systems.duetime import Duetime, DuetimeOnPostgres
from benchmarks.systems.peers import Celery, Dbos, Graphile, PgQueuer, River

# The system that other revisions of Duetime are compared with.
CHECKOUT = Duetime.name
SYSTEMS: dict[str, type[System]] = {
    system.name: system
    for system in (Ceiling, Dbos, Celery, PgQueuer, River, Graphile, Duetime, DuetimeOnPostgres)
}
