"""The HTTP API: routes, auth and the dashboard."""
