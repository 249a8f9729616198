"""Starting each system that is compared."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import grpc
import psutil
import uv
from benchmarks.speed import restate
from benchmarks.speed.processes import first_line, started
from benchmarks.speed.rig import Rig
from benchmarks.speed.work import Runner

from harness.stacks import ROOT, free_port

PEERS = {"restate": "Restate", "langgraph": "LangGraph", "temporal": "Temporal", "journal": "Bare journal"}

_TEMPORAL_OPTIONS = [
    "--dynamic-config-value=frontend.enableServerVersionCheck=false",
    "--dynamic-config-value=history.transferProcessorMaxPollRPS=2000",
    "--dynamic-config-value=system.enableActivityEagerExecution=true",
    # As durable as the others. Its default, a rollback journal, syncs four times for each commit.
    "--sqlite-pragma=journal_mode=WAL",
    "--sqlite-pragma=synchronous=FULL",
]


@dataclass(frozen=True)
class System:
    name: str
    versions: str
    processes: Sequence[psutil.Process]
    run: Runner


def crewline(rig: Rig) -> System:
    return System("Crewline", f"crewline {version('crewline')}", [rig.orchestrator], rig.run)


async def peer(key: str, rig: Rig, closing: AsyncExitStack) -> System:
    folder = rig.stack.folder
    environment = {
        "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'proto'}",
        "AGENT_ADDRESS": rig.agent_address,
        "AGENT_TOKEN": rig.agent_token,
        "LANGSMITH_TRACING": "false",
    }
    command = [sys.executable if key == "journal" else _peers_python(), "-m", f"benchmarks.peers.on_{key}"]
    options = {"cwd": folder, "env": environment, "stdout": subprocess.PIPE}
    if key == "restate":
        service = closing.enter_context(started(*command, str(port := free_port()), **options))
        sdk = first_line(service).strip()
        server, ingress, server_version = await restate.start_server(folder, port, closing)
        return System(
            PEERS[key],
            f"{server_version}, {sdk}",
            [service, server],
            lambda name, x: ingress.post(f"/Peer/{name}", x),
        )
    servers = []
    if key == "temporal":
        server, environment["TEMPORAL_ADDRESS"] = await _temporal_server(folder, closing)
        servers.append(server)
    front = closing.enter_context(started(*command, **options))
    ready = json.loads(first_line(front))
    channel = await closing.enter_async_context(grpc.aio.insecure_channel(ready["address"]))
    methods = {name: channel.unary_unary(f"/Peer/{name}") for name in ("chain", "fan")}

    async def run(name: str, given: Any) -> Any:
        return json.loads(await methods[name](json.dumps(given).encode(), timeout=300))

    return System(PEERS[key], ready["versions"], [front, *servers], run)


def _peers_python() -> Path:
    folder, install = ROOT / ".venv/peers", [uv.find_uv_bin(), "--quiet"]
    subprocess.run([*install, "venv", "--allow-existing", "--python", sys.executable, folder], check=True)
    lock = ROOT / "requirements/peers.txt"
    subprocess.run([*install, "pip", "sync", "--compile-bytecode", "--python", folder, lock], check=True)
    return folder / "bin/python"


async def _temporal_server(folder: Path, closing: AsyncExitStack) -> tuple[psutil.Process, str]:
    if not (program := shutil.which("temporal")):
        raise SystemExit(
            "`temporal` is not on the PATH. Install conda-forge's temporalio-cli, or choose other peers with --against."
        )
    port = free_port()
    command = [program, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}"]
    command += ["--db-filename=temporal.db", "--log-level=never", *_TEMPORAL_OPTIONS]
    server = closing.enter_context(
        started(*command, cwd=folder, env={"HOME": str(folder)}, stdout=subprocess.PIPE)
    )
    first_line(server)
    async with grpc.aio.insecure_channel(address := f"127.0.0.1:{port}") as channel:
        await asyncio.wait_for(channel.channel_ready(), 60)
    return server, address
