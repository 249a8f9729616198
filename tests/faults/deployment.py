"""Orchestrators, agents and a database, with a breakable link before each and a restart after each exit."""

import asyncio
import signal
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from crewline.client import Client
from harness.links import Link
from harness.postgres import new_database, running_postgres
from harness.replicas import TOKEN, Replicas

LEASE = 4
_FENCED = "others have taken over its runs"


class Kept:
    """A server that is started again whenever it ends, as a service manager would."""

    def __init__(self, server, record):
        self.server = server
        self._record = record
        self._up = True
        self._told_to_end = False

    @property
    def live(self):
        return self._up and not self._told_to_end and self.server.process.poll() is None

    def send(self, number):
        self._told_to_end |= number in (signal.SIGKILL, signal.SIGTERM)
        self.server.process.send_signal(number)

    async def keep(self):
        while True:
            while (code := self.server.process.poll()) is None:
                await asyncio.sleep(0.05)
            self._up = False
            if not (self._told_to_end and code in (0, -signal.SIGKILL)):
                self._explain(code)
            self._told_to_end = False
            while not self._up:
                try:
                    await self.server.start()
                    self._up = True
                except AssertionError:
                    # No orchestrator starts while its database is away.
                    self.server.process.kill()
                    await asyncio.sleep(0.5)

    def _explain(self, code):
        last_words = self.server.log.read_text().splitlines()[-5:]
        if code == 1 and any(_FENCED in line for line in last_words):
            self._record.evictions += 1
        else:
            self._record.surprises.append(f"{self.server.log} ends with an exit of {code}: {last_words[-1:]}")


@dataclass
class Deployment:
    replicas: Replicas
    postgres: object
    processes: dict = field(default_factory=dict)
    """For "orchestrator" and "agent", each by its name."""
    links: dict = field(default_factory=dict)
    """For "client", "agent" and "database", each by its name."""
    clients: list = field(default_factory=list)


@asynccontextmanager
async def deploy(folder, database, record, program=None):
    """`program` is run in place of `crewline` for the orchestrators."""
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(running_postgres()) if database == "postgresql" else None
        replicas = Replicas(
            folder,
            3 if postgres else 1,
            CREWLINE_LEASE_SECONDS=str(LEASE),
            CREWLINE_DRAIN_SECONDS="1",
            CREWLINE_ADVISORY_URL="off",
        )
        made = Deployment(replicas, postgres)
        servers = {"orchestrator": dict(enumerate(replicas.orchestrators)), "agent": replicas.agents}

        async def link(role, name, address):
            made.links.setdefault(role, {})[name] = new = await stack.enter_async_context(Link(address))
            return new.address

        replicas.point_at({name: await link("agent", name, x.address) for name, x in replicas.agents.items()})
        url = postgres and new_database(postgres.url)
        for name, server in servers["orchestrator"].items():
            server.program = program or server.program
            if postgres:
                through = await link("database", name, postgres.address)
                server.environment["CREWLINE_DATABASE_URL"] = url.replace(postgres.address, through)
            address = await link("client", name, server.address)
            client = Client(address, token=TOKEN, home=replicas.home, patience=2 if postgres else 20)
            made.clients.append(await stack.enter_async_context(client))
        await stack.enter_async_context(replicas)
        for role, named in servers.items():
            made.processes[role] = {name: Kept(server, record) for name, server in named.items()}
            for kept in made.processes[role].values():
                stack.callback(asyncio.create_task(kept.keep()).cancel)
        yield made
