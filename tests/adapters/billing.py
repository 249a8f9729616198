"""An agent for models to call. It writes each call to the home's `effects` file."""

import json
import os
from pathlib import Path

from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext, SkillError

agent = Agent("billing")


class Order(BaseModel):
    order: str


def note(ctx, label):
    with (Path(os.environ["CREWLINE_HOME"]) / "effects").open("a") as file:
        print(json.dumps({"run": ctx.run_id, "label": label}), file=file)


@agent.skill()
async def find(params: Order, ctx: SkillContext) -> dict[str, int]:
    """Look an order up, and write its invoice."""
    note(ctx, f"find {params.order}")
    if params.order == "0":
        raise SkillError("NO_ORDER", "There is no such order.")
    with (ctx.workspace / f"invoice-{params.order}.txt").open("a") as file:
        file.write("120\n")
    return {"total": 120}


@agent.skill(files=False)
async def refund(params: Order, ctx: SkillContext) -> str:
    """Pay an order back."""
    note(ctx, f"refund {params.order}")
    return "refunded"
