"""Kafka carries hints. Nothing here raises when it fails: the pull starts the jobs whose hints are lost."""

from duetime.broker.consumer import Consumer
from duetime.broker.publisher import Publisher

__all__ = ["Consumer", "Publisher"]
