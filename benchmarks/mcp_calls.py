"""Times a call of an MCP tool with the bare SDK and through Crewline, in turns. Prints medians in milliseconds."""

from __future__ import annotations

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import mcp
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

from crewline.client import Client

# The size of the text that goes to the tool and comes back, and how many calls are timed.
CASES = {10: 200, 1_000_000: 20}
PLAIN_AGENT = """
from crewline.sdk import Agent

agent = Agent("plain")


@agent.skill(files=False)
async def echo(text: str) -> str:
    return text
"""


def serve() -> None:
    def echo(text: str) -> str:
        return text

    server = MCPServer("echo")
    server.add_tool(echo, name="read", annotations=ToolAnnotations(read_only_hint=True))
    server.add_tool(echo, name="write")
    server.run()


async def seconds(call: Callable[[], Awaitable[object]]) -> float:
    started = time.perf_counter()
    await call()
    return time.perf_counter() - started


async def measure(home: Path) -> None:
    command = [sys.executable, str(Path(__file__).absolute()), "serve"]
    (home / "plain.py").write_text(PLAIN_AGENT)
    (home / "crewline.toml").write_text(
        f'[agents.echo]\nmcp = {{command = {json.dumps(command)}}}\n[agents.plain]\nmodule = "plain.py:agent"\n'
    )
    parameters = mcp.StdioServerParameters(command=command[0], args=command[1:])
    async with mcp.Client(parameters) as bare, Client(home=home) as crew:
        for size, count in CASES.items():
            given = {"text": "x" * size}
            calls = {
                "bare SDK": partial(bare.call_tool, "write", given),
                "a Python skill": partial(crew.call, "plain/echo", given),
                "safe to repeat": partial(crew.call, "echo/read", given),
                "not safe to repeat": partial(crew.call, "echo/write", given),
            }
            rounds = [[await seconds(call) for call in calls.values()] for _ in range(count + 3)][3:]
            for name, times in zip(calls, zip(*rounds, strict=True), strict=True):
                print(f"{size:>9,} bytes  {name:<20}{statistics.median(times) * 1000:7.1f}")


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serve()
    else:
        with tempfile.TemporaryDirectory() as folder:
            try:
                asyncio.run(measure(Path(folder)))
            finally:
                down = [Path(sys.executable).with_name("crewline"), "down"]
                subprocess.run(down, env=os.environ | {"CREWLINE_HOME": folder}, capture_output=True)
