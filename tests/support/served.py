"""An installation that lasts for many tests, plain or async, and stand-ins for the servers around it."""

import asyncio
import contextlib
import http.server
import threading
import uuid

import psycopg

from duetime import Client
from tests.support.installation import Installation


class Served(Installation):
    """On Postgres alone. `url` is its API, and `client` calls it."""

    def launch(self, *spawns):
        async def together():
            return await asyncio.gather(*spawns)

        return asyncio.run(together())

    @property
    def database_url(self):
        return self.database_urls[0]

    def query(self, statement, *arguments):
        with psycopg.connect(self.database_url) as connection:
            cursor = connection.execute(statement, arguments or None)
            return cursor.fetchall() if cursor.description else None


@contextlib.contextmanager
def serving(postgres, template, folder, *, dispatcher=False):
    name = f"test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(postgres.url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        served = Served(folder, [postgres.url_of(name)])
        try:
            api, *_ = served.launch(served.api(), *([served.dispatcher()] if dispatcher else []))
            served.url = served.settings["url"] = api.url
            with Client(api.url, "") as served.client:
                yield served
        finally:
            asyncio.run(served.__aexit__())
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextlib.contextmanager
def web_server(answer):
    """Gives its URL. `answer(request, body)` gives status, headers and body, or None to hang up."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle_request(self):
            if answered := answer(self, self.rfile.read(int(self.headers.get("content-length", 0)))):
                status, headers, body = answered
                with contextlib.suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in (headers | {"content-length": len(body)}).items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(body)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_request  # noqa: N815

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
