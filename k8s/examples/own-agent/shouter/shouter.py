from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext

agent = Agent("shouter")


class Text(BaseModel):
    text: str


@agent.skill()
async def shout(params: Text, ctx: SkillContext) -> Text:
    """Say it in capitals."""
    return Text(text=params.text.upper())
