"""An agent from a folder of Agent Skills: each NAME/SKILL.md below it is one skill."""

from __future__ import annotations

from pathlib import Path

from crewline.config.configuration import AgentEntry
from crewline.config.settings import Settings
from crewline.sdk import Agent, SkillContext

from .._asking import Answer, Request, encodable
from ._discovery import Found, find_skills
from ._following import follow


def make_agent(name: str, entry: AgentEntry) -> Agent:
    skills = find_skills(Path(entry.skills), Settings.load().home)
    agent = Agent(name, entry.description if skills else f"There is no SKILL.md in or below {entry.skills}.")
    for skill_name, found in skills.items():
        _declare(agent, entry, skill_name, found)
    return agent


def _declare(agent: Agent, entry: AgentEntry, name: str, found: Found) -> None:
    """A skill that cannot be used is declared too, so that its fault shows wherever it is listed or called."""

    async def skill(params: Request, ctx: SkillContext) -> Answer:
        if found.error:
            raise found.error.with_traceback(None)
        return Answer(text=await follow(ctx, agent.name, entry, found.file, params.text))

    description = (
        f"Cannot be used: {' '.join(found.error.message.split())}" if found.error else found.description
    )
    skill.__doc__ = encodable(description)
    agent.skill(name, files=not found.error)(skill)
