"""The minimal agent, with the further skills that some parts need."""

import asyncio
import os
import shutil
import time
from pathlib import Path

from benchmarks.speed.agent import Text, agent, rotate
from pydantic import BaseModel

from crewline.sdk import SkillContext


class Gated(Text):
    gate: Path


class Ticks(BaseModel):
    gate: Path
    count: int
    ballast: str = ""


class Size(BaseModel):
    size: int


class Depth(BaseModel):
    depth: int


async def opened(gate: Path) -> None:
    while not gate.exists():
        await asyncio.sleep(0.05)


@agent.skill()
async def hold(params: Gated, ctx: SkillContext) -> Text:
    """Rotate the text once the gate's file exists."""
    await opened(params.gate)
    return await rotate(params, ctx)


@agent.skill()
async def tick(params: Ticks, ctx: SkillContext) -> None:
    """Report the system's clock as progress, once the gate's file exists."""
    await opened(params.gate)
    for number in range(params.count):
        await ctx.progress(100 * number / params.count, repr(time.monotonic()))
        await asyncio.sleep(0.02)


@agent.skill()
async def fill(params: Size, ctx: SkillContext) -> str:
    """Return a text of this size."""
    return "x" * params.size


@agent.skill()
async def descend(params: Depth, ctx: SkillContext) -> None:
    """Nest calls, and in the last run a shell whose own shell sleeps."""
    if params.depth:
        await ctx.call("bench/descend", {"depth": params.depth - 1})
    else:
        await ctx.run(["sh", "-c", "sh -c 'sleep 60; true'; true"], trusted=True)


@agent.skill()
async def prefix(params: Text, ctx: SkillContext) -> None:
    """Replace the file `in` with `out`, which has the text before the same bytes."""
    source = ctx.workspace / "in"
    with source.open("rb") as old, (ctx.workspace / "out").open("wb") as new:
        new.write(params.text.encode())
        await asyncio.to_thread(shutil.copyfileobj, old, new)
    source.unlink()


@agent.skill()
async def add(params: Text, ctx: SkillContext) -> int:
    """Add a file of this name, and count the files."""
    (ctx.workspace / params.text).write_text(params.text)
    return sum(len(names) for _, _, names in os.walk(ctx.workspace))


@agent.skill()
async def chatter(params: Size, ctx: SkillContext) -> None:
    """Log this many lines."""
    for index in range(params.size):
        await ctx.log(f"line {index}")


@agent.skill()
async def dictate(params: Size, ctx: SkillContext) -> int:
    """Stream this many tokens, by the quickest means that the checkout has."""
    if not hasattr(ctx, "stream_text"):
        for index in range(params.size):
            await ctx.partial(f"word{index} ")
        return params.size
    with ctx.stream_text("answer") as text:
        for index in range(params.size):
            text.write(f"word{index} ")
            await asyncio.sleep(0)
    return params.size
