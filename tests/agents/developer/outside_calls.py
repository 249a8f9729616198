"""Starts the app in the current folder behind a proxy, and counts its calls. Run it in a network namespace."""

import fcntl
import os
import select
import signal
import socket
import struct
import subprocess
import sys
from http.client import HTTPConnection

SET_FLAGS, UP = 0x8914, 1


def handshake(origin):
    headers = {
        "Origin": origin,
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }
    connection = HTTPConnection("127.0.0.1", 8501, timeout=60)
    connection.request("GET", "/_stcore/stream", headers=headers)
    return connection.getresponse().status


with socket.socket() as control:
    fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
proxy = socket.create_server(("127.0.0.1", 0))
address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
variables = os.environ | {
    "http_proxy": address,
    "https_proxy": address,
    "no_proxy": "",
    "PYTHONUNBUFFERED": "1",
}
with subprocess.Popen(
    [sys.executable, "start.py"], env=variables, stdout=subprocess.PIPE, text=True, process_group=0
) as app:
    try:
        next(line for line in app.stdout if "URL:" in line)
        print(f"own:{handshake('http://127.0.0.1:8501')} foreign:{handshake('https://other.example')}")
        print(f"calls:{len(select.select([proxy], [], [], 0)[0])}")
    finally:
        os.killpg(app.pid, signal.SIGKILL)
