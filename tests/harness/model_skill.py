"""A skill that runs whatever a test gives it, with a model session open."""

from pydantic import BaseModel

from crewline import model
from crewline.sdk import Agent, SkillContext, SkillError
from crewline.sdk.testing import run_skill

FORMATS = ["anthropic:claude-sonnet-5-6", "openai:local", "openai-responses:local"]
"""A model for each of Anthropic's Messages, and OpenAI's Chat Completions and Responses."""


class Nothing(BaseModel):
    pass


async def attempt(work, earlier=None, **options):
    """One attempt of `work(chat, ctx)`, after the attempt `earlier`. A SkillError becomes the result."""
    agent = Agent("asker")

    @agent.skill(files=False, optional_context=["chat"])
    async def ask(params: Nothing, ctx: SkillContext) -> object:
        """Do the test's work."""
        try:
            async with model.session(ctx) as chat:
                return await work(chat, ctx)
        except* SkillError as group:
            [error] = group.exceptions
        return {"code": error.code, "retryable": error.retryable, **vars(error)}

    if earlier:
        options["named_checkpoints"] = earlier.named_checkpoints
        options.setdefault("checkpoint", earlier.checkpoints[-1] if earlier.checkpoints else None)
    return await run_skill(agent, "ask", **options)


def asking(output=str, prompt="Hello", **options):
    return lambda chat, ctx: chat.ask("question", "Be exact.", prompt, output=output, **options)
