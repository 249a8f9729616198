"""Clients that are slow, silent or oversized, on real sockets and on uvloop."""

import asyncio
import functools
import logging
import re
import socket
import sys
from contextlib import asynccontextmanager, closing, suppress

import pytest
import uvloop
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Route

from crewline.gateway.process import connections
from crewline.gateway.process.observer import RequestObserver
from crewline.gateway.process.redaction import redact_logs
from harness.stacks import eventually


def on_uvloop(test):
    return functools.wraps(test)(lambda **fixtures: uvloop.run(asyncio.wait_for(test(**fixtures), 60)))


async def count(request):
    await asyncio.sleep(float(request.query_params.get("after", 0)))
    return PlainTextResponse(f"{len(await request.body())} bytes")


async def stream(request):
    async def lines():
        yield "first" * int(request.query_params.get("times", 1))
        await asyncio.Event().wait()

    return StreamingResponse(lines())


async def crash(request):
    raise ValueError(f"{request.url} {request.headers} {request.path_params} Bearer a-stored-token")


@asynccontextmanager
async def serving():
    routes = [Route("/", count, methods=["GET", "POST"]), Route("/stream", stream)]
    app = RequestObserver(Starlette(routes=[*routes, Route("/sign-in/{key}", crash)]))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        async with connections.serve_http(app, {}, listener, None, 20):
            yield address, app


async def exchange(address, *pieces, pause=0):
    """All that the server sends until it hangs up."""
    reader, writer = await asyncio.open_connection(*address)

    async def send():
        for piece in pieces:
            if not writer.is_closing():
                writer.write(piece)
                await asyncio.sleep(pause)

    sending, received = asyncio.create_task(send()), b""
    with closing(writer), suppress(ConnectionError):
        while data := await reader.read(65536):
            received += data
    sending.cancel()
    return received


def post(length, path="/", connection="close"):
    return f"POST {path} HTTP/1.1\r\nconnection: {connection}\r\ncontent-length: {length}\r\n\r\n".encode()


@on_uvloop
async def test_no_slow_or_silent_client_keeps_its_connection(monkeypatch, caplog):
    monkeypatch.setattr(connections, "READ_SECONDS", 1)
    monkeypatch.setattr(connections, "IDLE_SECONDS", 1)
    get, drops = b"GET / HTTP/1.1\r\n\r\n", 10_000
    clients = {
        "silent": ([], b""),
        "slow headers": ([b"GET / HTTP/1.1\r\nx: ", *[b"x"] * drops], b"HTTP/1.1 408"),
        "slow body": ([post(drops), *[b"x"] * drops], b"HTTP/1.1 408"),
        "idle after a request": ([get], b"HTTP/1.1 200"),
        "blank lines after a request": ([get, *[b"\r\n"] * drops], b"HTTP/1.1 200"),
        "idle after an early answer": ([post(1, "/unknown", "keep-alive"), b"x"], b"HTTP/1.1 404"),
    }
    async with serving() as (address, _):
        answers = await asyncio.gather(*(exchange(address, *x, pause=0.05) for x, _ in clients.values()))
    assert {name: x[:12] for name, x in zip(clients, answers, strict=True)} == {
        name: status for name, (_, status) in clients.items()
    }
    assert caplog.records == []


@on_uvloop
async def test_a_steady_upload_and_a_slow_handler_may_take_longer_than_a_slow_client(monkeypatch):
    monkeypatch.setattr(connections, "READ_SECONDS", 1)
    async with serving() as (address, _):
        steady, unread, waiting = await asyncio.gather(
            exchange(address, post(70 * 2000), *[b"x" * 2000] * 70, pause=0.03),
            exchange(address, post(3_000_000, "/?after=2.1") + b"x" * 3_000_000),
            exchange(address, post(0, "/?after=2.1")),
        )
    assert [x.rpartition(b"\n")[2] for x in (steady, unread, waiting)] == [
        b"140000 bytes",
        b"3000000 bytes",
        b"0 bytes",
    ]


@pytest.mark.parametrize(("extra", "status"), [(0, b"200"), (1, b"431")])
@on_uvloop
async def test_headers_are_taken_up_to_their_limit(extra, status):
    start, end = b"GET / HTTP/1.1\r\nconnection: close\r\ncookie: ", b"\r\n\r\n"
    filling = b"x" * (connections.MAX_HEADER_BYTES - len(start + end) + extra)
    async with serving() as (address, _):
        assert (await exchange(address, start + filling + end)).split()[1] == status


@pytest.mark.parametrize("cut", [0, 30, -5])
@on_uvloop
async def test_a_request_that_offers_http_2_keeps_its_body(cut, caplog):
    offer = post(5, connection="Upgrade, HTTP2-Settings\r\nupgrade: h2c") + b"hello"
    async with serving() as (address, _):
        answers = await exchange(address, offer[:cut], offer[cut:], post(2) + b"hi", pause=0.02)
    assert re.findall(rb"\d+ bytes", answers) == [b"5 bytes", b"2 bytes"] and caplog.records == []


@pytest.mark.parametrize("sent", [b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", b"\x16\x03\x01 a TLS handshake"])
@on_uvloop
async def test_what_is_no_request_for_a_page_is_refused(sent):
    async with serving() as (address, _):
        assert (await exchange(address, sent)).startswith(b"HTTP/1.1 400")


@pytest.mark.wide
@pytest.mark.skipif(sys.platform != "linux", reason="it needs TCP_USER_TIMEOUT")
@on_uvloop
async def test_a_client_that_stops_reading_loses_its_connection(monkeypatch):
    monkeypatch.setattr(connections, "WRITE_SECONDS", 1)
    async with serving() as (address, app):
        with socket.create_connection(address) as client:
            client.sendall(b"GET /stream?times=5000000 HTTP/1.1\r\n\r\n")
            await eventually(lambda: app.idle_seconds() == 0)
            await eventually(app.idle_seconds)


@on_uvloop
async def test_trailers_count_as_headers():
    start = b"POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n"
    async with serving() as (address, _):
        answer = await exchange(address, start, b"a: b\r\n" * (connections.MAX_HEADER_BYTES // 3))
    assert answer.startswith(b"HTTP/1.1 431")


@on_uvloop
async def test_a_connection_past_the_limit_is_refused_until_another_ends(monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 1)
    async with serving() as (address, app):
        first = asyncio.create_task(exchange(address, b"GET /stream HTTP/1.1\r\n\r\n"))
        await eventually(lambda: app.idle_seconds() == 0)
        assert (await exchange(address)).startswith(b"HTTP/1.1 503")
        first.cancel()
        await eventually(app.idle_seconds)
        assert (await exchange(address, post(0))).startswith(b"HTTP/1.1 200")


@on_uvloop
async def test_a_stop_cuts_streams_and_polls_off_and_lets_a_change_finish(caplog):
    requests = [b"GET /stream HTTP/1.1\r\n\r\n", b"GET /?after=600 HTTP/1.1\r\n\r\n", post(0, "/?after=0.6")]
    async with serving() as (address, app):
        clients = asyncio.gather(*(exchange(address, request) for request in requests))
        await eventually(lambda: app._open == 3)
    streamed, polled, changed = await clients
    # With no last, empty chunk, the client knows that the stream is not complete.
    assert streamed.endswith(b"first\r\n") and polled == b"" and changed.endswith(b"0 bytes")
    assert app.idle_seconds() and caplog.records == []


@on_uvloop
async def test_a_crash_is_logged_without_the_requests_secrets(monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger(), "handlers", [caplog.handler])
    monkeypatch.setattr(caplog.handler, "filters", [])
    redact_logs()
    request = (
        b"GET /sign-in/hidden-in-a-link HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n"
        b"authorization: Basic hidden-in-a-header\r\ncookie: a=b; crewline=hidden-in-a-cookie\r\n\r\n"
    )
    async with serving() as (address, _):
        assert (await exchange(address, request)).startswith(b"HTTP/1.1 500")
    assert "GET /sign-in/{key} failed" in caplog.text and "ValueError: http://localhost/" in caplog.text
    assert "hidden-in" not in caplog.text and "a-stored-token" not in caplog.text
