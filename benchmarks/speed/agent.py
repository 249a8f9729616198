"""A minimal agent, which every system calls."""

from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext

agent = Agent("bench")


class Text(BaseModel):
    text: str


@agent.skill()
async def rotate(params: Text, ctx: SkillContext) -> Text:
    """Move the first character to the end, so that a result shows how many steps made it."""
    return Text(text=params.text[1:] + params.text[:1])
