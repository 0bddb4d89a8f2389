"""Every system, in the order in which they take their turns."""

from benchmarks.systems.base import System
from benchmarks.systems.ceiling import Ceiling
from benchmarks.systems.duetime import Duetime, DuetimeOnPostgres
from benchmarks.systems.peers import Graphile, PgQueuer

SYSTEMS: dict[str, type[System]] = {
    system.name: system for system in (Graphile, PgQueuer, Ceiling, Duetime, DuetimeOnPostgres)
}
