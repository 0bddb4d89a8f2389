import pytest

from duetime.errors import Overloaded
from duetime_api.http import reading
from duetime_core.runtime.http_protocol import DROPPED


async def test_a_body_that_the_server_dropped_is_refused_at_once_and_frees_its_room():
    admission, scope, parts = reading.Admission(), {}, [b"", b"the first part"]

    async def receive():
        if len(parts) == 1:
            scope[DROPPED] = True
        return {"type": "http.request", "body": parts.pop(), "more_body": True}

    with pytest.raises(Overloaded, match="Nothing was stored"):
        await admission.read_body(scope, receive)

    admission.enter(reading.MOST_BYTES)
