"""Orchestrators and an agent started by `crewline serve`, from this checkout or another."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.speed.rig import PROBE, write_workflows

from harness.replicas import TOKEN, Server
from harness.stacks import CREWLINE, ROOT


@asynccontextmanager
async def deployed(count: int, program: Path = CREWLINE, **settings: str) -> AsyncIterator[list[Server]]:
    """Gives the orchestrators. They share one agent process."""
    with tempfile.TemporaryDirectory(prefix="crewline-speed-") as folder:

        def server(name: str, *arguments: str) -> Server:
            write_workflows(home := Path(folder, name))
            own = {"CREWLINE_HOME": str(home), "CREWLINE_TOKEN": TOKEN, "PYTHONPATH": str(ROOT)}
            made = Server(home / "log", arguments, os.environ | settings | own)
            made.program = [program]
            return made

        agent = server("agent", "agent", "bench", f"--module={PROBE}:agent")
        orchestrators = [server(f"replica{number}", "orchestrator") for number in range(count)]
        for each in orchestrators:
            each.log.with_name("crewline.toml").write_text(f'[agents.bench]\naddress = "{agent.address}"\n')
        try:
            await agent.start()
            await asyncio.gather(*(each.start() for each in orchestrators))
            yield orchestrators
        finally:
            for each in (*orchestrators, agent):
                if each.process:
                    each.process.kill()
                    each.process.wait()
