"""An agent with inputs that kill or block its process."""

import asyncio
import ctypes
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext

HOME = Path(os.environ["CREWLINE_HOME"])

agent = Agent("unruly")

HARMS = {
    "nothing": lambda: None,
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "crash": lambda: ctypes.string_at(0),
    "exit": lambda: os._exit(7),
    "sleep": lambda: time.sleep(150),
    "doze": lambda: time.sleep(3),
    "backtrack": lambda: re.fullmatch("(a+)+b", "a" * 50),
}


class Work(BaseModel):
    harm: str = "nothing"
    gate: str = ""


@agent.skill(files=False)
async def work(params: Work, ctx: SkillContext) -> int:
    """Wait for the gate, if there is one, and then do the harm."""
    with (HOME / "started").open("a") as started:
        print(ctx.run_id, os.getpid(), file=started)
    while params.gate and not (HOME / "gates" / params.gate).exists():
        await asyncio.sleep(0.02)
    HARMS[params.harm]()
    return os.getpid()


@agent.skill(files=False)
async def hang(params: Work, ctx: SkillContext) -> None:
    """Give up on threads that go on hanging."""
    await asyncio.wait(
        [asyncio.create_task(asyncio.to_thread(time.sleep, 150)) for _ in range(40)], timeout=0.1
    )


@agent.skill()
async def write(params: Work, ctx: SkillContext) -> None:
    """Write a file from a thread."""
    await asyncio.to_thread((ctx.workspace / "file").write_text, "text")


class Output(BaseModel):
    megabytes: int = 0


@agent.skill(files=False)
async def chatter(params: Output, ctx: SkillContext) -> None:
    """Print a lot, and then a secret in several ways."""
    for _ in range(params.megabytes):
        print("x" * 1_000_000, end="")
    key = os.environ["SHOP_API_KEY"]
    print("printed", key, "postgresql://ada:p@ss/word@db/shop")
    if os.environ.get("CREWLINE_PERSONAL") == "True":
        subprocess.run([sys.executable, "-c", "import os; print('child', os.environ['SHOP_API_KEY'])"])
    await ctx.partial({"key": key})
    print("done", file=sys.stderr)
