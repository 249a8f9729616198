"""An agent of a user's, which has a model draft a letter, and keeps a checkpoint of its own."""

import os
from pathlib import Path

from pydantic import BaseModel

from crewline import model
from crewline.sdk import Agent, SkillContext

agent = Agent("mailer")


class Letter(BaseModel):
    notice_first: bool = False


def post(text):
    with (Path(os.environ["CREWLINE_HOME"]) / "outbox").open("a") as outbox:
        print(text, file=outbox)


async def draft(ctx, prompt="Write to Ada."):
    async with model.session(ctx) as chat:
        return await chat.ask("draft", "", prompt, output=str)


async def notify_once(ctx):
    if ctx.last_checkpoint != "notified":
        post("a letter is coming")
        await ctx.checkpoint("notified", files=False)


@agent.skill(files=False)
async def send(params: Letter, ctx: SkillContext) -> str:
    """Send a notice, and the draft once it is approved."""
    if params.notice_first:
        await notify_once(ctx)
    text = await draft(ctx)
    if not params.notice_first:
        await notify_once(ctx)
    await ctx.require_approval("Send the draft?")
    post(text)
    return text


@agent.skill(files=False)
async def answer(params: Letter, ctx: SkillContext) -> str:
    """Answer whatever is in the inbox, once the answer is approved."""
    text = await draft(ctx, (Path(os.environ["CREWLINE_HOME"]) / "inbox").read_text())
    await ctx.require_approval("Send the draft?")
    post(text)
    return text
