"""A Python agent that hands its work to the Go agent, which hands it on to the TypeScript one."""

from typing import Any

from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext

agent = Agent("billing", "Bills people.")


class Bill(BaseModel):
    charges: list[int]
    terms: dict[str, Any]


class Plan(BaseModel):
    payer: str
    balance: int
    instalments: list[int]


@agent.skill()
async def bill(params: Bill, ctx: SkillContext) -> Plan:
    """Put charges on record, and have them settled."""
    await ctx.log(f"billing {len(params.charges)} charges")
    (ctx.workspace / "charges.txt").write_text("".join(f"{cents}\n" for cents in params.charges))
    return Plan(**await ctx.call("ledger/settle", {"file": "charges.txt", "terms": params.terms}))
