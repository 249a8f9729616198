"""A new home with default settings, its orchestrator, a client, and one agent in a process of its own."""

import json
import os
import secrets
import subprocess
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import grpc
import psutil
from benchmarks.speed.processes import first_line, started
from benchmarks.speed.work import WORKFLOWS, expect

from crewline.client import Client, Job, Run, State
from crewline.transport.channels import call_metadata
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from harness.postgres import new_database, running_postgres
from harness.stacks import CREWLINE, ROOT, Stack

MINIMAL = Path(__file__).with_name("agent.py")
PROBE = Path(__file__).with_name("probe.py")
_ANY_SIZE = [("grpc.max_receive_message_length", -1)]


@dataclass(frozen=True)
class Rig:
    stack: Stack
    client: Client
    agent: psutil.Process
    agent_address: str
    agent_token: str

    @property
    def orchestrator(self) -> psutil.Process:
        return psutil.Process(self.stack.info["pid"])

    @asynccontextmanager
    async def rpc(self, name: str) -> AsyncIterator[Callable[[Any], Awaitable[Any]]]:
        """One RPC of the orchestrator, without the client's conversions."""
        async with grpc.aio.insecure_channel(self.stack.info["address"], _ANY_SIZE) as channel:
            method = getattr(OrchestratorServiceStub(channel), name)
            yield partial(method, metadata=call_metadata(self.stack.token))

    async def result(self, target: str, **parameters: Any) -> Any:
        return completed(await self.client.run(Job(target, parameters))).result

    async def run(self, workflow: str, given: Any) -> Any:
        return await self.result(workflow, given=given)


def completed(run: Run) -> Run:
    expect((run.state, run.error), (State.COMPLETED, None))
    return run


def write_workflows(home: Path) -> None:
    (home / "workflows").mkdir(parents=True)
    for name, workflow in WORKFLOWS.items():
        (home / f"workflows/{name}.yaml").write_text(json.dumps({"name": name, **workflow}))


@contextmanager
def served(stack: Stack, *arguments: str, token: str) -> Iterator[tuple[psutil.Process, str]]:
    """An agent's process, and its address."""
    environment = stack.variables(CREWLINE_AGENT_TOKEN=token, PYTHONPATH=str(ROOT))
    with started(CREWLINE, "serve", "agent", *arguments, env=environment, stdout=subprocess.PIPE) as process:
        yield process, first_line(process).split()[-1]


@contextmanager
def _using(database: str) -> Iterator[None]:
    """The stacks that start within the block have a new database of this kind."""
    if database == "sqlite":
        yield
        return
    with running_postgres() as server, patch.dict(os.environ, CREWLINE_DATABASE_URL=new_database(server.url)):
        yield


@asynccontextmanager
async def new_rig(
    module: Path = MINIMAL, agent_settings: str = "", database: str = "sqlite"
) -> AsyncIterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="crewline-speed-") as folder, _using(database):
        stack, token = Stack(Path(folder), ""), secrets.token_hex()
        (stack.home / "bench.token").write_text(token)
        write_workflows(stack.home)
        with served(stack, "bench", f"--module={module}:agent", token=token) as (agent, address):
            (stack.home / "crewline.toml").write_text(
                f'[agents.bench]\naddress = "{address}"\ntoken_file = "bench.token"\n{agent_settings}'
            )
            try:
                async with stack.client() as client:
                    await anext(client.runs(), None)
                    yield Rig(stack, client, agent, address, token)
            finally:
                stack.close()
