"""Submits through `duetime.Client` with its defaults, so each job gets an automatic key.

usage: python -m benchmarks.drivers.duetime_producer URL API_KEY

It reads one batch a line, and answers with the time at which it began to submit it.
"""

import sys
import time
from datetime import UTC, datetime

import msgspec

from benchmarks.drivers.payload import payload
from duetime import Client


def produce(client: Client) -> None:
    print(time.time(), flush=True)
    for line in sys.stdin:
        batch, began = msgspec.json.decode(line), time.time()
        timings = {
            due: {"run_at": datetime.fromtimestamp(due, UTC)} if due else {} for due in set(batch["dues"])
        }
        numbered = enumerate(batch["dues"], batch["first"])
        client.submit_many({"type": "bench", "payload": payload(n), **timings[due]} for n, due in numbered)
        print(began, flush=True)


if __name__ == "__main__":
    produce(Client(*sys.argv[1:]))
