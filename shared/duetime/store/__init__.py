"""Postgres is the record. This package holds all the SQL: a module for each concern, and its file in `sql/`."""

from duetime.store.cluster import Store
from duetime.store.database import Database
from duetime.store.schema import migrate

__all__ = ["Database", "Store", "migrate"]
