"""The API from Python. Each method is written once, as a plan (see `plans`), and both clients run it."""

from duetime.client.clients import AsyncClient, Client
from duetime.client.listings import AsyncListing, Listing

__all__ = ["AsyncClient", "AsyncListing", "Client", "Listing"]
