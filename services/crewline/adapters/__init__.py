"""Agents that are made from an entry in crewline.toml, and have no code of their own. See docs/model-agents.md.

They are written with the SDK, and have no privilege that another agent lacks.
"""

from crewline.config.configuration import AgentEntry
from crewline.sdk import Agent

from . import instructions, skill_folder

__all__ = ["make_agent"]


def make_agent(name: str, entry: AgentEntry) -> Agent:
    make = skill_folder.make_agent if entry.skills else instructions.make_agent
    return make(name, entry)
