"""An agent from `instructions`: a model whose tools are the skills in its `may_call`."""

from __future__ import annotations

from crewline.config.configuration import AgentEntry
from crewline.sdk import Agent, SkillContext

from ._asking import Answer, Request, session
from ._sessions import conversation_key, is_turn_of_a_session


def make_agent(name: str, entry: AgentEntry) -> Agent:
    agent = Agent(name, entry.description)
    history_key = conversation_key(name)

    async def ask(params: Request, ctx: SkillContext) -> Answer:
        async with session(ctx, name, entry) as chat:
            text = await chat.ask(
                "ask",
                entry.instructions,
                params.text,
                output=str,
                skills=entry.may_call,
                stream=True,
                history=history_key if is_turn_of_a_session(ctx) else "",
                max_requests=entry.max_turns,
            )
        return Answer(text=text)

    # Anyone who may list the agents reads this, so it does not quote the instructions.
    ask.__doc__ = entry.description or f"Ask {name}, a model that follows its operator's instructions."
    agent.skill(files=False, optional_context=[history_key])(ask)
    return agent
