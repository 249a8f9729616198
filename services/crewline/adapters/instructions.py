"""An agent from `instructions`: a model whose tools are the skills in its `may_call`."""

from __future__ import annotations

import textwrap

from crewline.config.configuration import AgentEntry
from crewline.sdk import Agent, SkillContext

from ._asking import Answer, Request, session


def make_agent(name: str, entry: AgentEntry) -> Agent:
    instructions = textwrap.dedent(entry.instructions).strip()
    # Anyone who may list the agents reads this, so it does not quote the instructions.
    description = entry.description or f"Ask {name}, a model that follows its operator's instructions."
    agent = Agent(name, entry.description)

    async def ask(params: Request, ctx: SkillContext) -> Answer:
        async with session(ctx, name, entry) as chat:
            text = await chat.ask("ask", instructions, params.text, output=str, max_requests=entry.max_turns)
        return Answer(text=text)

    ask.__doc__ = description
    agent.skill(files=False)(ask)
    return agent
