"""An HTTP client lean enough to share two cores with the server: keep-alive, one request at a time."""

import asyncio
import time

import httptools

from benchmarks.harness.errors import RunFailed

# Well inside a server's keep-alive, so that a request never meets the server's close.
IDLE_SECONDS = 2
TIMEOUT_SECONDS = 120


class Connection(asyncio.Protocol):
    transport: asyncio.Transport
    _answer: asyncio.Future[tuple[int, bytes]] | None = None

    def __init__(self) -> None:
        self.used_at = time.monotonic()
        self._parser = httptools.HttpResponseParser(self)
        self._body: list[bytes] = []

    def send(self, request: bytes) -> asyncio.Future[tuple[int, bytes]]:
        self._answer = asyncio.get_running_loop().create_future()
        self.transport.write(request)
        return self._answer

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        self.used_at = time.monotonic()
        if self._answer and not self._answer.done():
            self._answer.set_result((self._parser.get_status_code(), b"".join(self._body)))
        self._body.clear()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_exception(ConnectionResetError("the server closed the connection"))


class Service:
    """One server on loopback. It opens as many connections as there are requests in flight."""

    def __init__(self, port: int, key: str | None = None) -> None:
        self.port = port
        self._idle: list[Connection] = []
        self._headers = b"Host: 127.0.0.1:%d\r\nContent-Type: application/json\r\n" % port
        if key:
            self._headers += f"Authorization: Bearer {key}\r\n".encode()

    async def request(self, method: str, path: str, body: bytes = b"") -> bytes:
        """Return the body of a successful answer. Any other answer fails the run."""
        head = f"{method} {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n".encode()
        connection = await self._connection()
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                status, answer = await connection.send(b"%b%b\r\n%b" % (head, self._headers, body))
        except BaseException:
            connection.transport.close()
            raise
        self._idle.append(connection)
        if status >= 300:
            raise RunFailed(f"{method} {path} answered {status}: {answer[:500].decode(errors='replace')}")
        return answer

    def close(self) -> None:
        while self._idle:
            self._idle.pop().transport.close()

    async def _connection(self) -> Connection:
        while self._idle:
            connection = self._idle.pop()
            if time.monotonic() - connection.used_at < IDLE_SECONDS and not connection.transport.is_closing():
                return connection
            connection.transport.close()
        _, connection = await asyncio.get_running_loop().create_connection(Connection, "127.0.0.1", self.port)
        return connection
