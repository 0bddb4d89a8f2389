import asyncio

import pytest

from duetime.errors import Unavailable
from duetime_api.cache import Cached


async def test_a_costly_answer_is_kept_and_a_failure_is_not():
    answers = iter(["first", Unavailable("It is down."), "second"])

    async def compute():
        await asyncio.sleep(0.1)
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    cached = Cached(compute)
    assert [await cached.get(), await cached.get()] == ["first", "first"]
    cached.forget()
    with pytest.raises(Unavailable):
        await cached.get()
    assert await cached.get() == "second"
