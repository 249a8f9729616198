"""What the agents that a model drives have in common: text in, text out, and a bound on the turns between."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pydantic import BaseModel, Field

from crewline import model
from crewline.config.configuration import AgentEntry
from crewline.sdk import SkillContext


class Request(BaseModel):
    text: str = Field(min_length=1, description="What is asked for, in words.")


class Answer(BaseModel):
    text: str


@asynccontextmanager
async def session(ctx: SkillContext, name: str, entry: AgentEntry) -> AsyncIterator[model.Chat]:
    """`model.session`, with errors that name the keys of this agent's entry."""
    if not model.name():
        fix = "Remove" if entry.model == "off" else "Set CREWLINE_MODEL to provider:name, or set"
        raise model.ModelError(
            "MODEL_NOT_CONFIGURED",
            f"{name} needs a model, and has none.",
            suggested_fix=f"{fix} `model` under [agents.{name}] in crewline.toml.",
        )
    try:
        async with model.session(ctx) as chat:
            yield chat
    except model.ModelError as error:
        if error.code != "MODEL_REQUESTS_EXHAUSTED":
            raise
        raise model.ModelError(
            error.code,
            f"{name} had not finished after {entry.max_turns} turns.",
            details={"keep_files": True},
            suggested_fix=f"Ask for less at once, or raise `max_turns` under [agents.{name}] in crewline.toml.",
        ) from None


def encodable(text: str) -> str:
    """A file's name need not be UTF-8, and a model may write half of a character."""
    return text.encode(errors="replace").decode()
