"""An agent whose skills wait, and keep their effects in steps. Each effect is a line in the home's `effects`."""

import asyncio
import json
import os
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from crewline.protocol.errors import SkillTimeout, WaitTimeout
from crewline.sdk import Agent, SkillContext

HOME = Path(os.environ["CREWLINE_HOME"])

agent = Agent("patient")


class Given(BaseModel):
    gate: str = ""
    count: int = 0


class Payment(BaseModel):
    amount: Decimal


def note(ctx: SkillContext, label: str) -> str:
    with (HOME / "effects").open("a") as effects:
        effects.write(json.dumps({"run": ctx.run_id, "label": label}) + "\n")
    return label


async def stay(ctx: SkillContext, gate: str) -> str:
    note(ctx, gate)
    while not (HOME / "gates" / gate).exists():
        await asyncio.sleep(0.01)
    return gate


@agent.skill()
async def order(params: Given, ctx: SkillContext) -> dict[str, Any]:
    def reserve() -> Payment:
        note(ctx, "reserve")
        (ctx.workspace / "address").write_text("Main Street")
        ctx.report_gap("stock was not counted")
        return Payment(amount=Decimal("0.10"))

    deposit = await ctx.step("reserve", reserve)
    await ctx.sleep(datetime.now(UTC) + timedelta(milliseconds=50))
    payments = [await ctx.wait_for("payment", Payment, timeout=3600) for _ in range(2)]
    try:
        await ctx.wait_for("complaint", timeout=0.05)
    except WaitTimeout:
        await ctx.step("close", note, ctx, "no complaint")
    discount = await ctx.ask("What discount?", float)
    parcel = await ctx.run_workflow("shipping", {"order": "42"})
    total = deposit.amount + sum(x.amount for x in payments)
    label = (ctx.workspace / "label").read_text()
    return {"total": str(total), "discount": discount, "parcel": parcel, "label": label}


@agent.skill()
async def ship(params: Given, ctx: SkillContext) -> None:
    (ctx.workspace / "label").write_text(f"To {(ctx.workspace / 'address').read_text()}")


@agent.skill(files=False)
async def parallel(params: Given, ctx: SkillContext) -> list[str]:
    async def work(gate: str) -> str:
        result = await ctx.step("work", stay, ctx, gate)
        note(ctx, f"{gate} saved")
        return result

    return await asyncio.gather(*(work(f"{params.gate}-{x}") for x in "ab"))


@agent.skill(files=False)
async def slow(params: Given, ctx: SkillContext) -> str:
    return await stay(ctx, params.gate)


@agent.skill(files=False)
async def hasty(params: Given, ctx: SkillContext) -> str:
    try:
        outcome = await ctx.call("patient/slow", params, timeout=0.2)
    except SkillTimeout as error:
        outcome = error.message
    await ctx.wait_for("go")
    return outcome


@agent.skill(files=False)
async def expiring(params: Given, ctx: SkillContext) -> None:
    await ctx.require_approval("Quick?", timeout=timedelta(milliseconds=50))


@agent.skill(files=False)
async def race(params: Given, ctx: SkillContext) -> Any:
    async with asyncio.TaskGroup() as tasks:
        waits = [tasks.create_task(ctx.wait_for(name)) for name in ("accept", "decline")]
        done, pending = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
    return done.pop().result()


@agent.skill()
async def branches(params: Given, ctx: SkillContext) -> list[str]:
    async def add() -> str:
        total = await ctx.wait_for("first", int) + await ctx.wait_for("second", int)
        return await ctx.step("note", note, ctx, f"got {total}")

    return await asyncio.gather(ctx.wait_for("last", str), add())


@agent.skill(files=False)
async def many(params: Given, ctx: SkillContext) -> int:
    async def square(number: int) -> int:
        return number**2

    total = sum([await ctx.step("square", square, number) for number in range(params.count)])
    await ctx.sleep(0.05)
    return total
