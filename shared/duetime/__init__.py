"""Duetime runs jobs on time."""
