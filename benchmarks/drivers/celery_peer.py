"""Celery's prefork pool on Redis. Only a chord stores results, as it must.

usage: python -m benchmarks.drivers.celery_peer (install | work | produce) URL

A producer reads one batch a line, and answers with the time at which it began to submit it.
"""

import json
import sys
import time

from celery import Celery, chord

from benchmarks.drivers.fleet import FLEET, compute
from benchmarks.drivers.payload import payload
from benchmarks.drivers.recorder import record_now

FOR_CHORDS = FLEET.handler == "with_then"
COMPUTING = FLEET.handler == "computing"

app = Celery("bench", broker=sys.argv[2], backend=sys.argv[2] if FOR_CHORDS else None)
if FOR_CHORDS:
    app.conf.worker_prefetch_multiplier = 128  # As Celery's guide advises for short tasks.


@app.task(name="bench", ignore_result=not FOR_CHORDS)
def bench(payload: dict, due: float | None = None) -> None:
    began = time.time()
    if COMPUTING:
        compute()
    record_now(payload["order_id"], due or began)


def produce() -> None:
    print(time.time(), flush=True)
    for line in sys.stdin:
        batch, began = json.loads(line), time.time()
        numbers = range(batch["first"], batch["first"] + len(batch["dues"]))
        if batch["then"]:
            members = [bench.si(payload(number)) for number in numbers]
            chord(members)(bench.si(payload(numbers.stop)))
        else:
            for number, due in zip(numbers, batch["dues"], strict=True):
                bench.apply_async((payload(number), due), queue="later" if due else None)
        print(began, flush=True)


if __name__ == "__main__":
    match sys.argv[1]:
        case "install":
            app.connection().ensure_connection(max_retries=100, interval_start=0.1, interval_step=0)
        case "work":
            quiet = "--without-gossip", "--without-mingle", "--without-heartbeat"
            app.worker_main(["worker", "--pool=prefork", f"--concurrency={FLEET.processes}", *quiet])
        case "produce":
            produce()
