"""Landlock alone, as in most containers, has no network namespace to keep a command from other hosts."""

import errno
import socket
import subprocess
import sys
import tempfile

import pytest

from crewline.sdk.sandbox import _mechanism

pytestmark = pytest.mark.skipif(not _mechanism.works("landlock"), reason="this kernel has no Landlock")

# It runs in a network of its own, in which 10.9.8.7 stands for another host.
WITH_ANOTHER_HOST = """
import asyncio, fcntl, pathlib, socket, struct, sys
from crewline.sdk import sandbox

with socket.socket() as handle:
    SIOCSIFADDR = 0x8916
    fcntl.ioctl(handle, SIOCSIFADDR, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, bytes([10, 9, 8, 7])))
sandbox._mechanism.best = lambda: "landlock"
for network in (True, False):
    command = [sys.executable, "-c", sys.argv[1]]
    result = asyncio.run(sandbox.run(command, workspace=pathlib.Path.cwd(), network=network))
    print(result.stdout.split(), result.stderr)
"""
REACH = """
from socket import *
server = create_server(("::", 5432), family=AF_INET6, dualstack_ipv6=True)
for attempt in (
    lambda: create_connection(("10.9.8.7", 5432)),
    lambda: socket(AF_INET6).connect(("::ffff:10.9.8.7", 5432)),
    lambda: socket(type=SOCK_DGRAM).sendto(b"x", ("10.9.8.7", 8125)),
    lambda: socket(type=SOCK_DGRAM).connect(("127.0.0.53", 53)),
    lambda: create_connection(("127.0.0.1", 5432)).send(b"x"),
    lambda: create_connection(("::1", 5432)),
    lambda: socket(type=SOCK_DGRAM).sendto(b"x", ("127.0.0.1", 8125)),
):
    try:
        attempt()
        print("reached")
    except OSError:
        print("refused")
"""


@pytest.fixture(autouse=True)
def landlock_alone(monkeypatch):
    monkeypatch.setattr(_mechanism, "best", lambda: "landlock")


@pytest.mark.wide
def test_without_network_only_the_commands_own_servers_are_reached(workspace):
    alone = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--unshare-user",
        "--uid",
        "0",
        "--unshare-net",
        "--cap-add",
        "ALL",
    ]
    command = [*alone, sys.executable, "-c", WITH_ANOTHER_HOST, REACH]
    done = subprocess.run(command, cwd=workspace, capture_output=True, text=True)
    assert done.stderr == ""
    assert done.stdout.splitlines() == [f"{['reached'] * 7} ", f"{['refused'] * 4 + ['reached'] * 3} "]


async def test_the_machines_unix_sockets_are_refused_on_any_landlock_abi(python, workspace):
    code = """
        import socket, sys
        (own := socket.socket(socket.AF_UNIX)).bind("own")
        own.listen()
        print(*(socket.socket(socket.AF_UNIX).connect_ex(path) for path in ("own", "link", sys.argv[1])))
    """
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/s")
        server.listen()
        (workspace / "link").symlink_to(f"{folder}/s")
        result = await python(code, f"{folder}/s")
    # Landlock's own refusal, from ABI 9, would be EACCES.
    assert result.stdout.split() == ["0", str(errno.ENOENT), str(errno.ENOENT)]


async def test_many_threads_connect_to_their_own_server(python):
    code = """
        import concurrent.futures, socket
        server = socket.create_server(("127.0.0.1", 0), backlog=500)
        with concurrent.futures.ThreadPoolExecutor(16) as pool:
            print(sum(pool.map(lambda _: socket.create_connection(server.getsockname()).send(b"x"), range(100))))
    """
    assert (await python(code)).stdout == "100\n"
