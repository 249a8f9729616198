"""The agent of the run in tests/sdk/stored_calls.sql."""

import json
import os
from pathlib import Path

from pydantic import BaseModel, SecretStr

from crewline.sdk import Agent, SkillContext

agent = Agent("post")


class Letter(BaseModel):
    to: set[str]
    password: SecretStr | None = None


@agent.skill(files=False)
async def send(params: Letter, ctx: SkillContext) -> str:
    with Path(os.environ["CREWLINE_HOME"], "sent").open("a") as sent:
        print(json.dumps(ctx.idempotency_key), file=sent)
    return ctx.idempotency_key


@agent.skill(files=False)
async def announce(params: Letter, ctx: SkillContext) -> list[str]:
    letters = [params, {"to": params.to}, Letter(to=params.to, password="made-up")]
    keys = [await ctx.call("post/send", letter) for letter in letters]
    await ctx.require_approval("Publish?")
    return [*keys, await ctx.call("post/send", params)]
