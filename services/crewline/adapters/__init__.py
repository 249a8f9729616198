"""Agents that are made from an entry in crewline.toml, and have no code of their own. See docs/guides/model-agents.md.

They are written with the SDK, and have no privilege that another agent lacks.
"""

import importlib

from crewline.config.configuration import AgentEntry
from crewline.sdk import Agent

__all__ = ["make_agent"]

# Each is imported only when it is used, since each has large libraries of its own.
_MODULES = {"instructions": "instructions", "skills": "skill_folder", "mcp": "mcp_server", "a2a": "a2a_agent"}


def make_agent(name: str, entry: AgentEntry) -> Agent:
    module = next(module for key, module in _MODULES.items() if getattr(entry, key))
    agent: Agent = importlib.import_module(f"{__name__}.{module}").make_agent(name, entry)
    return agent
