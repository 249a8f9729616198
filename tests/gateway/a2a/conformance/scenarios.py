"""An ordinary agent whose skills act out the scenarios of A2A's conformance kit."""

import asyncio

from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext, SkillError

agent = Agent("kit", "Acts out the conformance kit's scenarios.")


class Text(BaseModel):
    text: str = ""


@agent.skill()
async def complete(params: Text) -> str:
    """Complete."""
    return "Hello from TCK"


@agent.skill("artifact-text")
async def text(params: Text) -> str:
    """Give a text."""
    return "Generated text content"


@agent.skill("artifact-data")
async def data(params: Text) -> dict:
    """Give an object."""
    return {"key": "value", "count": 42}


@agent.skill("artifact-file")
async def file(params: Text, ctx: SkillContext) -> None:
    """Write a small file."""
    (ctx.workspace / "output.txt").write_text("small")


@agent.skill("artifact-file-url")
async def large_file(params: Text, ctx: SkillContext) -> None:
    """Write a file that is too large for a reply."""
    (ctx.workspace / "output.txt").write_text("large " * 200_000)


@agent.skill("input-required")
async def ask(params: Text, ctx: SkillContext) -> str:
    """Ask until the answer is not part of a history."""
    while "history message" in await ctx.ask("What next?", str):
        pass
    return "Hello from TCK"


@agent.skill("reject-task")
async def reject(params: Text) -> None:
    """Fail."""
    raise SkillError("REJECTED", "rejected")


@agent.skill()
async def stream(params: Text, ctx: SkillContext) -> str:
    """Work for a moment."""
    await ctx.progress(50, "Halfway")
    await asyncio.sleep(0.3)
    return "Streamed text content"
