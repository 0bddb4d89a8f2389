"""The two clients. All that differs between them is how they wait."""

import asyncio
import os
import re
import threading
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Self, TypeVar

import httpx

from duetime._time import parse_duration
from duetime._wire import fields
from duetime._wire.options import Duration
from duetime.batches import AsyncBatch, Batch, noting_if_left_open
from duetime.client.backfills import BackfillMethods
from duetime.client.batch_methods import BatchMethods
from duetime.client.installation import InstallationMethods
from duetime.client.jobs import JobMethods
from duetime.client.limits import LimitMethods
from duetime.client.plans import WAITS, Plan, Received
from duetime.client.results import ResultMethods
from duetime.client.schedules import ScheduleMethods
from duetime.errors import SetupError

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8700"


class _Methods(
    JobMethods,
    ResultMethods,
    BatchMethods,
    ScheduleMethods,
    BackfillMethods,
    LimitMethods,
    InstallationMethods,
):
    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: Duration = 30,
        retries: int = 4,
        auto_keys: bool = True,
        transport: httpx.BaseTransport | httpx.AsyncBaseTransport | None = None,
    ) -> None:
        """`url` and `api_key` default to `DUETIME_URL` (else `duetime dev`'s) and `DUETIME_API_KEY`.

        `timeout` is for each of up to 1 + `retries` tries. With `auto_keys`, a submit can be retried even
        if its jobs have no keys. `transport` is httpx's, for TLS or a proxy.
        """
        self._retries = fields.number("retries", retries, 0, 1000)
        self._makes_keys = auto_keys and retries > 0
        opened: Any = httpx.AsyncClient if self._is_async else httpx.Client
        self._http = opened(
            base_url=_checked_url(url or os.environ.get("DUETIME_URL") or DEFAULT_URL),
            headers=_authorization(os.environ.get("DUETIME_API_KEY", "") if api_key is None else api_key),
            timeout=parse_duration(timeout).total_seconds(),
            transport=transport,
        )
        self._own_transport = transport is not None
        self._waiting: Any = None
        self._opening = threading.Lock()

    def _http_for(self, request: httpx.Request) -> Any:
        """Waits have connections of their own, since a hundred of them would leave none for a submit."""
        if self._own_transport or WAITS not in request.extensions:
            return self._http
        with self._opening:
            if self._waiting is None:
                limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
                self._waiting = type(self._http)(limits=limits, auth=self._http.auth)
        return self._waiting


class Client(_Methods):
    """Calls Duetime's API. It keeps connections open and threads can share it, so make one and keep it."""

    _is_async = False
    _http: httpx.Client

    def close(self) -> None:
        self._http.close()
        if self._waiting:
            self._waiting.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def batch(self, *, then: Mapping[str, Any] | None = None, key: str | None = None) -> Iterator[Batch]:
        """Opens a batch for the block to fill, and closes it unless the block raises. See `create_batch`."""
        id = self.create_batch(then=then, key=key).id
        with noting_if_left_open(id):
            yield Batch(id, self.submit_many)
            self.close_batch(id)

    def _send(self, request: httpx.Request) -> httpx.Response:
        http: httpx.Client = self._http_for(request)
        return http.send(request)

    def _run(self, plan: Plan[T]) -> T:
        received: Received | None = None
        try:
            while True:
                step, received = plan.send(received), None
                if not isinstance(step, httpx.Request):
                    time.sleep(step)
                    continue
                try:
                    received = self._send(step)
                except httpx.RequestError as error:
                    received = error
        except StopIteration as end:
            result: T = end.value
            return result


class AsyncClient(_Methods):
    """`Client` for asyncio: its methods are awaited, and its lists are read with `async for`."""

    _is_async = True
    _http: httpx.AsyncClient

    async def aclose(self) -> None:
        await self._http.aclose()
        if self._waiting:
            await self._waiting.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @asynccontextmanager
    async def batch(
        self, *, then: Mapping[str, Any] | None = None, key: str | None = None
    ) -> AsyncIterator[AsyncBatch]:
        """Opens a batch for the block to fill, and closes it unless the block raises. See `create_batch`."""
        id = (await self.create_batch(then=then, key=key)).id
        with noting_if_left_open(id):
            yield AsyncBatch(id, self.submit_many)
            await self.close_batch(id)

    async def _send(self, request: httpx.Request) -> httpx.Response:
        http: httpx.AsyncClient = self._http_for(request)
        return await http.send(request)

    async def _run(self, plan: Plan[T]) -> T:
        received: Received | None = None
        try:
            while True:
                step, received = plan.send(received), None
                if not isinstance(step, httpx.Request):
                    await asyncio.sleep(step)
                    continue
                try:
                    received = await self._send(step)
                except httpx.RequestError as error:
                    received = error
        except StopIteration as end:
            result: T = end.value
            return result


def _checked_url(text: str) -> httpx.URL:
    """Validates the API's URL. The error does not quote it, since a URL may hold a password."""
    try:
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and not url.query and (url.port or 0) < 2**16:
            return url
    except httpx.InvalidURL:
        pass
    raise SetupError(f"Duetime's URL (DUETIME_URL) has the wrong form. Write it as in {DEFAULT_URL}.")


def _authorization(api_key: str) -> dict[str, str]:
    if not (api_key := api_key.strip()):
        return {}
    if not re.fullmatch(r"[!-~]+", api_key):  # httpx would refuse it too, but show it in the error.
        raise SetupError("The API key (DUETIME_API_KEY) has a space or an unusual character. Copy it again.")
    return {"authorization": f"Bearer {api_key}"}
