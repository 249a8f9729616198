"""An agent from `instructions`: a model whose tools are the skills in its `may_call`."""

from __future__ import annotations

import re

from crewline.config.configuration import AgentEntry
from crewline.protocol.names import NAME
from crewline.sdk import Agent, SkillContext

from ._asking import Answer, Request, session


def make_agent(name: str, entry: AgentEntry) -> Agent:
    agent = Agent(name, entry.description)
    history_key = f"{name}_conversation"

    async def ask(params: Request, ctx: SkillContext) -> Answer:
        async with session(ctx, name, entry) as chat:
            text = await chat.ask(
                "ask",
                entry.instructions,
                params.text,
                output=str,
                skills=entry.may_call,
                stream=True,
                history=history_key if _is_turn_of_a_session(ctx) else "",
                max_requests=entry.max_turns,
            )
        return Answer(text=text)

    # Anyone who may list the agents reads this, so it does not quote the instructions.
    ask.__doc__ = entry.description or f"Ask {name}, a model that follows its operator's instructions."
    agent.skill(files=False, optional_context=[history_key])(ask)
    return agent


def _is_turn_of_a_session(ctx: SkillContext) -> bool:
    """A loop's item or a nested call, whose id is no plain name, is a question of its own.

    Such questions often run side by side, and about different people.
    """
    return bool(ctx.session_id and re.fullmatch(NAME, ctx.step_id))
