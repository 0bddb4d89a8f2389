"""What the server holds of requests that the app has not read."""

import asyncio
import re
import socket
import tracemalloc
from collections import Counter
from contextlib import ExitStack, asynccontextmanager

import pytest
import uvloop
from starlette.responses import PlainTextResponse

from duetime_core.runtime import http, http_protocol
from tests.support.waiting import eventually

CLIENTS, SIZE = 200, 40_000
ALL_BODIES = CLIENTS * SIZE


def post(path, body):
    return b"POST /%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (path, len(body), body)


def chunked_post(path, body):
    chunks = [body[start : start + 1000] for start in range(0, len(body), 1000)] + [b""]
    head = b"POST /%s HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n" % path
    return head + b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)


async def app(scope, receive, send):
    if scope["path"] == "/wait":
        await asyncio.sleep(0.005)
    size, more = 0, scope["path"] != "/refuse"
    while more and http_protocol.DROPPED not in scope:
        message = await receive()
        size, more = size + len(message["body"]), message["more_body"]
    refuses = more or scope["path"] == "/refuse"
    await PlainTextResponse("refused;" if refuses else f"got {size};")(scope, receive, send)


@pytest.fixture(params=[asyncio.new_event_loop, uvloop.new_event_loop], ids=["asyncio", "uvloop"])
def run(request, monkeypatch):
    monkeypatch.setattr(http_protocol, "MOST_AT_ONCE", 5 * SIZE)
    with asyncio.Runner(loop_factory=request.param) as runner:
        yield lambda test: runner.run(asyncio.wait_for(test(), 30))


@asynccontextmanager
async def open_connections(count):
    listener = http.listen("127.0.0.1", 0)
    server = http.Server(app, listener)
    serving = asyncio.create_task(server.serve(sockets=[]))

    async def all_are_open():
        return len(server.server_state.connections) == count

    with ExitStack() as stack:
        clients = [
            stack.enter_context(socket.create_connection(listener.getsockname())) for _ in range(count)
        ]
        for client in clients:
            client.setblocking(False)
        await eventually(all_are_open)
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        yield clients
    server.should_exit = True
    await serving


async def read_until(client, end):
    received = b""
    while not received.endswith(end):
        more = await asyncio.get_running_loop().sock_recv(client, 65536)
        assert more, received
        received += more
    return received


async def all_at_once(clients, request):
    """Every request is waiting in the kernel before the server's loop has a turn."""
    for client in clients:
        client.sendall(request)
    return Counter([(await read_until(client, b";")).partition(b"\r\n\r\n")[2] for client in clients])


@pytest.mark.parametrize("make", [post, chunked_post])
def test_of_a_burst_of_large_bodies_only_some_are_held_and_those_whole(run, make):
    async def test():
        async with open_connections(CLIENTS) as clients:
            bursts = [await all_at_once(clients, make(b"read", bytes(SIZE))) for _ in range(2)]
            return bursts, tracemalloc.get_traced_memory()[1]

    bursts, peak = run(test)
    assert peak < ALL_BODIES / 2
    for answers in bursts:
        assert set(answers) == {b"got %d;" % SIZE, b"refused;"}


def test_a_burst_leaves_room_for_small_bodies(run):
    async def test():
        async with open_connections(CLIENTS) as clients:
            for client in clients[::2]:
                client.sendall(post(b"read", bytes(SIZE)))
            return await all_at_once(clients[1::2], post(b"read", bytes(http_protocol.SMALL_BODY)))

    assert run(test) == {b"got %d;" % http_protocol.SMALL_BODY: CLIENTS // 2}


def test_a_connection_that_stays_open_does_not_keep_a_refused_body(run):
    async def test():
        async with open_connections(CLIENTS) as clients:
            for client in clients:
                assert await all_at_once([client], post(b"refuse", bytes(SIZE))) == {b"refused;": 1}
            return tracemalloc.get_traced_memory()[0]

    assert run(test) < ALL_BODIES / 2


async def pipelined(requests, last_answer):
    """The answers, and the most memory that was held at once."""
    async with open_connections(1) as [client]:
        sending = asyncio.create_task(asyncio.get_running_loop().sock_sendall(client, requests))
        answers = await read_until(client, last_answer)
        await sending
        peak = tracemalloc.get_traced_memory()[1]
    return re.findall(rb"got \d+|refused", answers), peak


def test_pipelined_requests_are_all_answered_in_order_and_few_are_parsed_ahead(run):
    rounds = 2500
    requests = (post(b"refuse", b"1") + post(b"read", b"12")) * rounds + post(b"read", bytes(SIZE))

    answers, peak = run(lambda: pipelined(requests, b"got %d;" % SIZE))

    assert answers == [b"refused", b"got 2"] * rounds + [b"got %d" % SIZE]
    assert peak < ALL_BODIES / 2


def test_a_body_behind_pipelined_requests_is_not_read_before_its_turn(run, monkeypatch):
    monkeypatch.setattr(http_protocol, "MOST_AT_ONCE", ALL_BODIES)
    requests = post(b"wait", b"1") * 30 + post(b"read", bytes(ALL_BODIES))

    answers, peak = run(lambda: pipelined(requests, b"got %d;" % ALL_BODIES))

    assert answers == [b"got 1"] * 30 + [b"got %d" % ALL_BODIES]
    assert peak < ALL_BODIES / 4


@pytest.mark.parametrize("make", [post, chunked_post])
def test_a_body_with_an_upgrade_header_is_refused_and_not_taken_for_a_request(run, make):
    async def test():
        async with open_connections(1) as [client]:
            assert await all_at_once([client], asking_for_http2(post(b"read", b""))) == {b"got 0;": 1}
            client.sendall(asking_for_http2(make(b"read", post(b"read", b"123"))))
            answer = await read_until(client, b"Set the client to HTTP/1.1.")
            return answer, await asyncio.get_running_loop().sock_recv(client, 1)

    answer, after = run(test)
    assert (answer.split()[1], after) == (b"400", b"")


def test_requests_behind_one_that_asks_for_an_upgrade_are_read_whole(run):
    requests = asking_for_http2(post(b"read", b"")) * 2 + post(b"read", post(b"read", b"123") * 200)
    size = len(post(b"read", b"123")) * 200

    answers, _ = run(lambda: pipelined(requests, b"got %d;" % size))

    assert answers == [b"got 0", b"got 0", b"got %d" % size]


@pytest.mark.parametrize("earlier", [0, 1, 2])
def test_a_refusal_is_not_sent_in_place_of_an_earlier_requests_answer(run, earlier):
    async def test():
        async with open_connections(1) as [client]:
            client.sendall(post(b"wait", b"1") * earlier + b"nonsense\r\n\r\n")
            return await asyncio.get_running_loop().sock_recv(client, 12)

    assert run(test) == (b"" if earlier else b"HTTP/1.1 400")


def asking_for_http2(request):
    return request.replace(b"Host:", b"Connection: Upgrade\r\nUpgrade: h2c\r\nHost:", 1)
