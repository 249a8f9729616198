from crewline.sdk import Agent, SkillContext

agent = Agent("clerk")


@agent.skill()
async def consult(ctx: SkillContext) -> str:
    await ctx.call("partner/ask", {"text": "echo"})
    return (await ctx.call("partner/ask", {"text": "interview 1"}))["text"]
