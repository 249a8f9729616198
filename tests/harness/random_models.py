"""Seeded pydantic models with their instances, and two agents that pass them from one process to another."""

import dataclasses
import os
import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

import pydantic
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, PlainSerializer, RootModel
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from crewline.sdk import Agent, SkillContext

SEEDS = range(int(os.environ.get("RANDOM_MODELS", "80")))
WORDS = ["ann", "bo", "cy", "di", "ed", "flo", "Лавка", "", "5", "null", "a b"]


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


class Size(IntEnum):
    SMALL = 1
    LARGE = 2


class Point(BaseModel, frozen=True):
    x: int = Field(alias="X")
    tags: frozenset[str]


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    chip: pydantic.SecretStr


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


@dataclasses.dataclass
class Span:
    start: date
    keys: set[str]
    pin: pydantic.SecretStr


@pydantic.dataclasses.dataclass
class Parcel:
    weight: Decimal = Field(alias="kg")
    note: str = Field("", exclude=True)


class Address(TypedDict):
    city: Annotated[str, Field(alias="City")]


def words(rng):
    return rng.sample(WORDS, rng.randint(0, 8))


def moment(rng):
    zone = rng.choice([None, UTC, timezone(timedelta(hours=5, minutes=30))])
    return datetime(2027, 1, rng.randint(1, 28), 1, 2, 3, rng.randrange(10**6), zone)


# Each is a type, and a way to make a value as a validated model holds it.
LEAVES = [
    (str, lambda rng: rng.choice(WORDS)),
    (int, lambda rng: rng.choice([0, -1, 2**53 + 1, 10**40])),
    (float, lambda rng: rng.choice([0.1, 1e300, -0.0, 2.0])),
    (bool, lambda rng: rng.random() < 0.5),
    (bytes, lambda rng: rng.choice(WORDS).encode()),
    (Decimal, lambda rng: Decimal(rng.choice(["1.10", "1E+30", "0.1234567890123456789012345678901234"]))),
    (datetime, moment),
    (time, lambda rng: moment(rng).time()),
    (timedelta, lambda rng: timedelta(rng.randint(-400, 400), 1, 7)),
    (UUID, lambda rng: UUID(int=rng.getrandbits(128))),
    (Path, lambda rng: Path("a", "b c")),
    (IPv4Address, lambda rng: IPv4Address(rng.getrandbits(32))),
    (pydantic.AnyUrl, lambda rng: pydantic.AnyUrl("https://ann:made-up@shop.example/x")),
    (Colour, lambda rng: rng.choice([*Colour])),
    (Size, lambda rng: rng.choice([*Size])),
    (pydantic.SecretStr, lambda rng: pydantic.SecretStr(rng.choice(WORDS))),
    (pydantic.SecretBytes, lambda rng: pydantic.SecretBytes(rng.choice(WORDS).encode())),
    (pydantic.Secret[date], lambda rng: pydantic.Secret[date](moment(rng).date())),
    (pydantic.Base64Bytes, lambda rng: rng.randbytes(9)),
    (pydantic.Base64Str, lambda rng: rng.choice(WORDS)),
    (pydantic.Json[Any], lambda rng: rng.choice(["5", {"a": [1]}, "text"])),
    (pydantic.Json[set[str]], lambda rng: set(words(rng))),
    (set[str], lambda rng: set(words(rng))),
    (frozenset[frozenset[str]], lambda rng: frozenset(frozenset(words(rng)) for _ in range(4))),
    (set[tuple[str, int]], lambda rng: {(word, 1) for word in words(rng)}),
    (set[Point], lambda rng: {Point(X=n, tags=words(rng)) for n in range(5)}),
    (dict[int, str], lambda rng: dict(enumerate(words(rng)))),
    (dict[Colour, date], lambda rng: {Colour.RED: moment(rng).date()}),
    (Any, lambda rng: rng.choice([None, {"a": [1, 2.5, "x"]}])),
    (int | str, lambda rng: rng.choice([5, "5"])),
    (Annotated[Cat | Dog, Field(discriminator="kind")], lambda rng: rng.choice([Cat(chip="c"), Dog()])),
    (Span, lambda rng: Span(moment(rng).date(), set(words(rng)), pydantic.SecretStr("0000"))),
    (Parcel, lambda rng: Parcel(kg="1.50", note="fragile")),
    (Address, lambda rng: {"city": rng.choice(WORDS)}),
    (RootModel[set[str]], lambda rng: RootModel[set[str]](words(rng))),
    (Annotated[float, PlainSerializer(round)], lambda rng: rng.random()),
    (Annotated[str, PlainSerializer(lambda _: "hidden", when_used="json")], lambda rng: rng.choice(WORDS)),
    (Annotated[datetime, PlainSerializer(lambda x: x.strftime("%d.%m.%Y"))], moment),
]


def random_field(rng, depth):
    kind, make = rng.choice(LEAVES)
    choice = rng.randrange(9)
    if choice == 0 and depth < 2:
        model = random_model(rng, depth + 1)
        return type(model), model
    if choice == 1:
        return list[kind], [make(rng) for _ in range(2)]
    if choice == 2:
        return dict[str, kind], {"k": make(rng)}
    if choice == 3:
        return tuple[kind, int], (make(rng), 1)
    if choice == 4:
        return kind | None, rng.choice([None, make(rng)])
    return kind, make(rng)


def random_model(rng, depth=0):
    fields, values = {}, {}
    for number in range(rng.randint(1, 5)):
        name = f"field_{number}"
        options = rng.choice(
            [
                *[{}] * 3,
                {"alias": f"Alias {number}"},
                {"validation_alias": f"in{number}", "serialization_alias": f"out{number}"},
                {"serialization_alias": f"out{number}"},
                {"validation_alias": AliasChoices(AliasPath("deep", number), f"first{number}", "second")},
                {"validation_alias": AliasPath("outer", name, 0)},
                {"exclude": True},
                {"exclude_if": lambda _: True},
            ]
        )
        kind, values[name] = random_field(rng, depth)
        fields[name] = (kind, Field(**options))
    config = rng.choice(
        [
            {},
            {"alias_generator": to_camel},
            {"extra": "allow"},
            {"extra": "forbid"},
            {"validate_by_name": True, "serialize_by_alias": True},
            {"validate_by_name": True, "validate_by_alias": False},
        ]
    )

    class Base(BaseModel):
        model_config = ConfigDict(**config)
        if rng.random() < 0.3:
            total = pydantic.computed_field(property(lambda self: 1), return_type=int)

    model = pydantic.create_model(f"Model{rng.getrandbits(32)}", __base__=Base, **fields).model_construct()
    vars(model).update(values)
    if config.get("extra") == "allow":
        model.model_extra["more"] = {"n": [1]}
    return model


MODELS = {seed: random_model(random.Random(seed)) for seed in SEEDS}

sender, receiver = Agent("sender"), Agent("receiver")


class Nothing(BaseModel):
    pass


@sender.skill(files=False)
async def send(params: Nothing, ctx: SkillContext) -> list[Any]:
    answers = [await ctx.call(f"receiver/m{seed}", model) for seed, model in MODELS.items()]
    await ctx.require_approval("Done?")
    return answers


def declare(seed):
    async def receive(params, ctx):
        return params == MODELS[seed] or f"{params!r} is not {MODELS[seed]!r}"

    receive.__annotations__ = {"params": type(MODELS[seed]), "ctx": SkillContext, "return": bool | str}
    receiver.skill(f"m{seed}", files=False)(receive)


for seed in SEEDS:
    declare(seed)
