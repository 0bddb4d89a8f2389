"""HTTP connections for the producer, at the same cost however many requests are waiting."""

import ssl
from collections import defaultdict

import httpx


class Connections(httpx.AsyncBaseTransport):
    """Gives each request in flight a pool of its own.

    One httpx pool goes through all of its connections for each waiting request, whenever a request comes or goes.
    After an outage that starves this event loop, and with it the proxies, and the drill never recovers.
    """

    def __init__(self):
        self._idle = defaultdict(list)
        self._no_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    async def handle_async_request(self, request):
        idle = self._idle[request.url.port]
        pool = idle.pop() if idle else httpx.AsyncHTTPTransport(verify=self._no_tls)
        try:
            response = await pool.handle_async_request(request)
            await response.aread()
            return response
        except (
            AttributeError
        ) as error:  # Under uvloop, how anyio fails on a connection that is reset at once.
            raise httpx.ConnectError(str(error)) from error
        finally:
            idle.append(pool)

    async def aclose(self):
        for pools in self._idle.values():
            for pool in pools:
                await pool.aclose()
