"""Real Postgres and real Kafka as child processes, for `duetime dev`, the tests and the benchmarks."""

from duetime_cli.local.child import Child
from duetime_cli.local.kafka import KAFKA_VERSION, LocalKafka
from duetime_cli.local.lock import DirectoryLock
from duetime_cli.local.ports import choose_ports, free_port, require_free
from duetime_cli.local.postgres import LocalPostgres

__all__ = [
    "KAFKA_VERSION",
    "Child",
    "DirectoryLock",
    "LocalKafka",
    "LocalPostgres",
    "choose_ports",
    "free_port",
    "require_free",
]
