"""Restate's server, and a client of its HTTP ingress."""

import asyncio
import json
import re
import shutil
import subprocess
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

import psutil
from benchmarks.speed.processes import started

from harness.stacks import free_port


class Http:
    """Posts JSON on kept connections. It is bare, so that the client takes little of the cores that all share."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def post(self, path: str, given: Any) -> Any:
        reader, writer = (
            self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        )
        body = json.dumps(given).encode()
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        reply = (await reader.readuntil(b"\r\n\r\n")).decode()
        content = await reader.readexactly(int(re.findall(r"(?i)content-length: (\d+)", reply)[0]))
        self._idle.append((reader, writer))
        if not reply.startswith("HTTP/1.1 20"):
            raise ConnectionError(f"{reply}{content.decode()}")
        return json.loads(content)

    def close(self) -> None:
        for _, writer in self._idle:
            writer.close()


async def start_server(
    folder: Path, service_port: int, closing: AsyncExitStack
) -> tuple[psutil.Process, Http, str]:
    """The server, once it has the service on that port; its ingress; and its version."""
    if not (program := shutil.which("restate-server")):
        raise SystemExit(
            "`restate-server` is not on the PATH. Install npm's @restatedev/restate-server, "
            "or choose other peers with --against."
        )
    ingress, admin = free_port(), free_port()
    environment = {
        "RESTATE_DISABLE_TELEMETRY": "true",
        "RESTATE_INGRESS__BIND_ADDRESS": f"127.0.0.1:{ingress}",
        "RESTATE_ADMIN__BIND_ADDRESS": f"127.0.0.1:{admin}",
    }
    command = [program, "--bind-ip=127.0.0.1", "--advertised-host=127.0.0.1", f"--bind-port={free_port()}"]
    command += ["--listen-mode=tcp", "--default-num-partitions=1", "--no-logo", "--log-filter=error"]
    server = closing.enter_context(started(*command, cwd=folder, env=environment, stdout=subprocess.DEVNULL))
    clients = Http(admin), Http(ingress)
    for client in clients:
        closing.callback(client.close)
    async with asyncio.timeout(60):
        while True:
            with suppress(ConnectionError):
                await clients[0].post("/deployments", {"uri": f"http://127.0.0.1:{service_port}"})
                await clients[1].post("/Peer/fan", [])
                break
            await asyncio.sleep(0.2)
    return server, clients[1], subprocess.check_output([program, "--version"], text=True).strip()
