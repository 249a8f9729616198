"""Two agents of a user's, which show what their processes and their sandboxes can see."""

import os
import sys

from pydantic import BaseModel

from crewline import model
from crewline.config import variables
from crewline.sdk import Agent, SkillContext

# It looks only at itself and at the agent that started it.
LOOK = """
import os, sys
print(dict(os.environ))
try:
    print(open(f"/proc/{sys.argv[1]}/environ").read())
except OSError:
    pass
"""


class Params(BaseModel):
    marks: dict[str, str] = {}


def probe(name):
    agent = Agent(name)

    @agent.skill()
    async def look(params: Params, ctx: SkillContext) -> dict:
        """Report on the environment."""
        seen = await ctx.run([sys.executable, "-c", LOOK, str(os.getpid())])
        return {
            "model": model.name(),
            "keys": sorted(
                x for x in os.environ if x in ("OPENAI_API_KEY", "OLLAMA_API_KEY", "MAPS_API_KEY")
            ),
            "differences": variables.differences(params.marks, os.environ),
            "sandbox": seen.stdout,
            "imported": "pydantic_ai" in sys.modules,
        }

    @agent.skill(files=False)
    async def talk(params: Params, ctx: SkillContext) -> list[str]:
        """Ask twice."""
        async with model.session(ctx) as chat:
            return [
                await chat.ask(word, "", word, output=str, max_output_tokens=100) for word in ("one", "two")
            ]

    return agent


plain, usual, own = probe("plain"), probe("usual"), probe("own")
