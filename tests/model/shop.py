"""Agents of a user's: a help desk whose model calls billing's skills."""

import asyncio
import os
from pathlib import Path

from pydantic import BaseModel, Field, SecretStr

from crewline import model
from crewline.sdk import Agent, SkillContext, SkillError

desk, billing = Agent("desk"), Agent("billing")


class Request(BaseModel):
    text: str = "Hello"
    skills: list[str] = []
    stream: bool = False
    fail: bool = False
    pin: SecretStr | None = None


class Order(BaseModel):
    order: int
    unasked: bool = Field(False, json_schema_extra={"x-consent": True})
    parts: list["Order"] = []


def note(text):
    with (Path(os.environ["CREWLINE_HOME"]) / "ledger").open("a") as ledger:
        print(text, file=ledger)


@desk.skill(files=False, optional_context=["chat"])
async def talk(params: Request, ctx: SkillContext) -> str:
    """Answer a customer."""
    async with model.session(ctx) as chat:
        options = {"skills": params.skills, "stream": params.stream, "history": "chat"}
        answer = await chat.ask("reply", "Be kind.", params.text, output=str, **options)
    if params.fail:
        raise SkillError("NO_GOOD", "the answer is no good")
    return answer


@desk.skill(files=False)
async def draft(params: Request, ctx: SkillContext) -> str:
    """Write a letter."""
    async with model.session(ctx) as chat:
        return await chat.ask("draft", "Be kind.", params.text, output=str)


@desk.skill("talk-and-refund", files=False)
async def talk_and_refund(params: Request, ctx: SkillContext) -> str:
    """Write a letter, and meanwhile make a refund once the test says so."""
    letter = asyncio.create_task(draft(params, ctx))
    while not (Path(os.environ["CREWLINE_HOME"]) / "go").exists():
        await asyncio.sleep(0.01)
    await ctx.call("billing/refund", {"order": 1})
    return await letter


@billing.skill(files=False)
async def credit(params: Order, ctx: SkillContext) -> str:
    """Give credit for an order."""
    note(f"credit {params.order}")
    if params.order == 0:
        raise SkillError("NO_ORDER", "there is no such order")
    return f"credited {params.order}"


@billing.skill(files=False)
async def refund(params: Order, ctx: SkillContext) -> str:
    """Pay an order back."""
    await ctx.require_approval(f"Refund {params.order}?")
    note(f"refund {params.order}")
    return f"refunded {params.order}"


@billing.skill(files=False)
async def close(params: Order, ctx: SkillContext) -> None:
    """Close the books."""
