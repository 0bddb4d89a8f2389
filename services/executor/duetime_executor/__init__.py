"""The executor: starts jobs, runs their handlers, keeps their leases and stores their outcomes."""
