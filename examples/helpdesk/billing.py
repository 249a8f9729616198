"""The skills that the support agent's model may call."""

from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext, SkillError

agent = Agent("billing", "Knows the orders.")

ORDERS = {41: "delivered", 42: "lost"}


class Order(BaseModel):
    number: int


@agent.skill(files=False)
async def status(params: Order, ctx: SkillContext) -> str:
    """Say what has become of an order."""
    if params.number not in ORDERS:
        raise SkillError("NO_SUCH_ORDER", f"There is no order {params.number}.")
    return ORDERS[params.number]


@agent.skill(files=False)
async def refund(params: Order, ctx: SkillContext) -> str:
    """Pay an order back."""
    return f"Order {params.number} is refunded."
