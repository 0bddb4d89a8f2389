"""Duetime measured beside its peers. README.md says how to run it and how it measures."""
