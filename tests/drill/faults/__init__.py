"""Every fault that the drill knows. Importing a module adds its faults to the catalogue."""

from tests.drill.faults import handlers, kafka, network, postgres, processes
from tests.drill.faults.catalogue import CATALOGUE

__all__ = ["CATALOGUE", "handlers", "kafka", "network", "postgres", "processes"]
