from contextlib import ExitStack

import pytest

from duetime.errors import Overloaded
from duetime_api.http import reading
from duetime_core.runtime.http_protocol import DROPPED, SMALL_BODY


async def test_a_body_that_the_server_dropped_is_refused_at_once_and_frees_its_room():
    admission, scope, parts = reading.Admission(), {}, [b"", b"the first part"]

    async def receive():
        if len(parts) == 1:
            scope[DROPPED] = True
        return {"type": "http.request", "body": parts.pop(), "more_body": True}

    with pytest.raises(Overloaded, match="stored nothing of this request"):
        await admission.read_body(scope, receive)

    admission.enter(reading.MOST_BYTES)


async def read(admission, size):
    async def receive():
        return {"type": "http.request", "body": bytes(size)}

    admission.enter(size)
    return await admission.read_body({}, receive)


async def test_large_bodies_that_fill_the_memory_leave_room_for_small_ones():
    admission = reading.Admission()
    for _ in range(8):
        await read(admission, reading.MOST_BYTES // 8)

    with pytest.raises(Overloaded):
        await read(admission, SMALL_BODY + 1)
    assert len(await read(admission, SMALL_BODY)) == SMALL_BODY


@pytest.mark.parametrize(("slow", "other"), [(SMALL_BODY + 1, SMALL_BODY), (SMALL_BODY, SMALL_BODY + 1)])
def test_slow_work_sheds_only_bodies_of_its_own_kind(slow, other, monkeypatch):
    monkeypatch.setattr(reading, "_BUSY_FOR", -1)
    admission = reading.Admission()

    with ExitStack() as under_way:
        while_slow = (admission.working_on(slow) for _ in range(reading.MOST_REQUESTS))
        with pytest.raises(Overloaded):
            list(map(under_way.enter_context, while_slow))
        under_way.enter_context(admission.working_on(other))
