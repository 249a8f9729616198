"""Orchestrators and puppets as separate processes, the way a deployment runs them."""

import asyncio
import json
import os
import signal
import subprocess
import time
from contextlib import suppress

from crewline.client import Client
from harness.stacks import CREWLINE, PUPPET, Stack, free_port

TOKEN = "the-replicas-token"


class Server:
    """One `crewline serve` process, which keeps its address and its log across starts."""

    def __init__(self, log, arguments, environment):
        self.address = f"127.0.0.1:{free_port()}"
        self.metrics_port = free_port()
        self.log = log
        self.process = None
        self.program = [CREWLINE]
        self._arguments = [*arguments, "--listen", self.address, "--metrics-port", str(self.metrics_port)]
        self.environment = environment

    async def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.program, "serve", *self._arguments],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + 90
        while True:
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            with suppress(ConnectionError):
                _, writer = await asyncio.open_connection("127.0.0.1", self.metrics_port)
                writer.close()
                return
            await asyncio.sleep(0.05)

    async def stop(self, number):
        self.process.send_signal(number)
        return await self.ended()

    def freeze(self):
        """Returns once every thread has stopped, which on a busy machine is some time after the signal."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    async def ended(self):
        return await asyncio.to_thread(self.process.wait, 60)

    def client(self, **options):
        return Client(self.address, **({"token": TOKEN} | options))

    def logged_errors(self):
        lines = [json.loads(x) for x in self.log.read_text().splitlines() if x.startswith("{")]
        return [line["message"] for line in lines if line["level"] in ("error", "critical")]


class Replicas(Stack):
    """`home` is that of the agents `a` and `b`. Each orchestrator has one of its own."""

    def __init__(self, folder, count, **environment):
        super().__init__(folder, "", CREWLINE_TOKEN=TOKEN, **environment)
        self.agents = {
            name: Server(
                folder / f"{name}.log", ["agent", name, "--module", f"{PUPPET}:{name}"], self.variables()
            )
            for name in "ab"
        }
        self.orchestrators = []
        for number in range(count):
            (home := folder / f"replica{number}").mkdir()
            variables = self.variables(CREWLINE_HOME=str(home))
            self.orchestrators.append(Server(home / "log", ["orchestrator"], variables))
        self.point_at({name: agent.address for name, agent in self.agents.items()})

    def point_at(self, addresses, settings=""):
        """`settings` are more lines of TOML for each agent."""
        entries = (
            f'[agents.{x}]\naddress = "{to}"\nmay_call = ["a/*", "b/*"]\n{settings}\n'
            for x, to in addresses.items()
        )
        text = "".join(entries)
        for orchestrator in self.orchestrators:
            orchestrator.log.with_name("crewline.toml").write_text(text)

    async def __aenter__(self):
        try:
            await asyncio.gather(*(x.start() for x in (*self.agents.values(), *self.orchestrators)))
        except BaseException:
            self.close()
            raise
        return self

    async def __aexit__(self, *_):
        self.close()

    def close(self):
        for server in (*self.orchestrators, *self.agents.values()):
            if server.process:
                server.process.kill()
                server.process.wait()
