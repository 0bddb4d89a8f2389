"""The schedulers under test, each behind the one interface in `base`."""
