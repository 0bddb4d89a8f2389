"""An API that is offered ten times what it can take."""

import asyncio
import json
import time
from collections import Counter
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support.waiting import eventually

pytestmark = pytest.mark.long

BATCH = 1000
SECONDS = 24

_BODY = json.dumps({"jobs": [{"type": "note", "delay": "1h", "payload": "x" * 100}] * BATCH}).encode()
_REQUEST = b"POST /jobs/batch HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (
    len(_BODY),
    _BODY,
)


async def post(port):
    """By hand, since a client library would run out of CPU before the API does."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(_REQUEST)
        head = await reader.readuntil(b"\r\n\r\n")
    finally:
        writer.close()
    status = int(head.split()[1])
    assert status == 200 or b"retry-after:" in head, head
    return status


async def capacity(port):
    """Batches a second, and how many that took."""

    async def keep_posting():
        return [await post(port) for _ in range(15)]

    began = time.monotonic()
    statuses = [
        status for client in await asyncio.gather(*(keep_posting() for _ in range(4))) for status in client
    ]
    assert set(statuses) == {200}
    return len(statuses) / (time.monotonic() - began), len(statuses)


async def test_it_sheds_keeps_its_memory_flat_and_recovers(alone):
    api = await alone.api()
    port, process = urlsplit(api.url).port, psutil.Process(api.pid)
    rate, before = await capacity(port)

    posts, memory, began = [], [], time.monotonic()
    while (passed := time.monotonic() - began) < SECONDS:
        posts += [asyncio.create_task(post(port)) for _ in range(int(passed * 10 * rate) - len(posts))]
        memory.append(process.memory_info().rss / 2**20)
        await asyncio.sleep(0.02)
    async with asyncio.timeout(60):
        statuses = Counter(await asyncio.gather(*posts))

    first_half, second_half = max(memory[: len(memory) // 2]), max(memory[len(memory) // 2 :])
    print(f"{rate:.0f} batches/s; {statuses}; {memory[0]:.0f}, {first_half:.0f}, {second_half:.0f} MiB")
    assert set(statuses) <= {200, 429, 503}
    assert statuses[200] > statuses[503]  # What it admits, it can mostly do.
    assert statuses[429] + statuses[503] > len(posts) / 2
    assert second_half < 1.25 * first_half
    [(stored,)] = await alone.sql("SELECT count(*) FROM duetime.jobs")
    # A 429 stores nothing. A 503 may have.
    assert statuses[200] <= stored / BATCH - before <= statuses[200] + statuses[503]

    async def is_ready():
        return (await api.get("/readyz")).status_code == 200

    await eventually(is_ready)
    await capacity(port)
    assert (await api.get("/healthz")).status_code == 200


async def test_a_burst_on_open_connections_takes_little_memory_and_stores_what_it_accepts(alone):
    api = await alone.api()
    port, process = urlsplit(api.url).port, psutil.Process(api.pid)
    body = json.dumps({"type": "note", "delay": "1h", "payload": "x" * 100_000}).encode()
    request = b"POST /jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(800)]
    for _ in range(10):  # These are accepted after all of the others.
        assert (await api.get("/healthz")).status_code == 200
    before = process.memory_info().rss

    process.suspend()
    try:
        for _, writer in connections:
            writer.write(request)
    finally:
        process.resume()
    statuses, peak = Counter(), before
    async with asyncio.timeout(60):
        for reader, writer in connections:
            statuses[int((await reader.readuntil(b"\r\n\r\n")).split()[1])] += 1
            peak = max(peak, process.memory_info().rss)
            writer.close()

    print(f"{statuses}; {(peak - before) / 2**20:.0f} MiB more")
    assert set(statuses) == {201, 429}
    assert peak - before < len(connections) * len(body) * 0.75
    assert await alone.sql("SELECT count(*) FROM duetime.jobs") == [(statuses[201],)]
