"""The agent behind the order process. Its effects are lines in the log of a run, and files in its workspace."""

import secrets
from typing import Literal

from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext, SkillError

agent = Agent("shop", "Reserves goods, ships them and tells the customer.")

STOCK = ("kettle", "lamp", "rug")
PHONE_NUMBERS = {"Ada": "555-0100"}

Place = Literal["depot", "van", "delivered"]
NEXT_PLACE: dict[Place | None, Place] = {None: "depot", "depot": "van", "van": "delivered"}


class Goods(BaseModel):
    items: list[str]


class Item(BaseModel):
    item: str


class Parcel(BaseModel):
    parcel: str
    last_seen: Place | None


class News(BaseModel):
    channel: Literal["mail", "sms"]
    customer: str
    voucher: float | None


@agent.skill()
async def reserve(params: Goods, ctx: SkillContext) -> None:
    """Set goods aside for an order."""
    if missing := [item for item in params.items if item not in STOCK]:
        raise SkillError(
            "OUT_OF_STOCK", f"there is no {missing[0]}", suggested_fix=f"Try {', '.join(STOCK)}."
        )
    await ctx.log(f"reserved: {', '.join(params.items)}")


@agent.skill()
async def release(params: Goods, ctx: SkillContext) -> None:
    """Put goods that were set aside back in stock."""
    await ctx.log(f"released: {', '.join(params.items)}")


@agent.skill()
async def book(params: Item, ctx: SkillContext) -> str:
    """Book a parcel for one item, write its label, and return its number."""

    async def ask_the_carrier() -> str:
        return f"{params.item}-{secrets.token_hex(4)}"

    # If the skill starts again, it gets the saved number, and books no second parcel.
    number: str = await ctx.step("book", ask_the_carrier)
    (ctx.workspace / f"{number}.txt").write_text(f"One {params.item}\n", encoding="utf-8")
    return number


@agent.skill()
async def track(params: Parcel, ctx: SkillContext) -> Place:
    """Wait a while, and say where a parcel is."""
    # A real carrier would take hours. The wait holds no slot, however long it is.
    await ctx.sleep(0.1)
    return NEXT_PLACE.get(params.last_seen, "delivered")


@agent.skill()
async def tell(params: News, ctx: SkillContext) -> None:
    """Tell a customer that their order has arrived."""
    if params.channel == "sms" and params.customer not in PHONE_NUMBERS:
        raise SkillError("NO_NUMBER", f"{params.customer} has given no phone number")
    thanks = f" Here is a voucher for {params.voucher:g}." if params.voucher else ""
    (ctx.workspace / f"{params.channel}.txt").write_text(
        f"Your order has arrived.{thanks}\n", encoding="utf-8"
    )
