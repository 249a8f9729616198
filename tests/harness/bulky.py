"""An agent that makes large or awkward values from small parameters, and keeps the puppets' record."""

from typing import Any

from puppet import Acting, Script

from crewline.sdk import Agent, SkillContext, SkillError


class Bulky(Acting):
    async def receipt(self, size):
        self.value = {"id": self.ctx.step_id, "text": "x" * size}

    async def note_value(self, label):
        await self.note(label, value=self.value)

    async def calls(self, count, script, size=0):
        for number in range(count):
            await self.ctx.call("bulky/do", {"script": script, "value": [number, "x" * size]})

    async def big_checkpoint(self, size):
        await self.ctx.checkpoint("x" * size, files=False)

    async def big_context(self, size):
        self.ctx.update_context(self.ctx.step_id, "x" * size)

    async def gaps(self, count):
        for number in range(count):
            self.ctx.report_gap(f"{self.ctx.step_id} {number} ".ljust(2000, "x"))

    async def big_error(self, size):
        raise SkillError("BULKY", "too much", details={"text": "x" * size})

    async def partials(self, count, size):
        for _ in range(count):
            await self.ctx.partial("x" * size)

    async def join(self, *parts):
        self.value = "".join(parts)


agent = Agent("bulky", "Makes large values.")


@agent.skill()
async def do(params: Script, ctx: SkillContext) -> Any:
    """Act out a script."""
    return await Bulky(ctx, params.value).play(params.script)
