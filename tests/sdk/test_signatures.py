from __future__ import annotations

import asyncio
import functools
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from crewline.protocol import errors, payloads
from crewline.sdk import Agent, SkillContext, SyncSkillContext
from crewline.sdk.testing import run_skill


class Order(BaseModel):
    number: int
    note: str = ""


@dataclass
class Point:
    x: int
    y: int = 0


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*arguments, **options):
        return function(*arguments, **options)

    return wrapper


def in_a_thread(function):
    @functools.wraps(function)
    async def wrapper(*arguments, **options):
        return await asyncio.to_thread(function, *arguments, **options)

    return wrapper


def greet(name: str, times: int = 1) -> str:
    return f"Hello, {name}" + "!" * times


def nothing():
    return {"day": date(2030, 1, 31)}


def context_between(a: int, ctx: SyncSkillContext, /, b: int, *, c: int = 3) -> list:
    return [a, ctx.attempt, b, c]


async def context_first(ctx, order: Order) -> list:
    await ctx.log("here")
    return [order.number, sorted(order.model_fields_set)]


async def context_by_position(params: Order, whatever) -> list:
    return [params.number, whatever.attempt]


def several(order: Order, point: Point, days: list[date], context: SkillContext | None = None) -> list:
    return [order.number, point.x + point.y, days[0].year, context.attempt]


def model_by_name(*, order: Order) -> int:
    return order.number


def reserved(
    schema: str, json: int, copy: bool, model_name: str, self: int, _id: int, model_config: int = 7
) -> list:
    return [schema, json, copy, model_name, self, _id, model_config]


def constrained(
    sender: Annotated[str, Field(alias="from")],
    copy: Annotated[int, Field(ge=1, description="How many")] = 2,
    top: int = Field(3, le=5),
    seen: list[int] = [],  # noqa: B006
) -> list:
    seen.append(1)
    return [sender, copy, top, seen]


def ordinary_ctx(ctx: str) -> str:
    return ctx


@passing_on
async def async_behind_a_plain_wrapper(name: str, ctx: SkillContext) -> str:
    return await ctx.call("other/echo", {"name": name})


@in_a_thread
def plain_behind_an_async_wrapper(name: str, ctx: SyncSkillContext) -> str:
    return ctx.call("other/echo", {"name": name})


class Shop:
    def __call__(self, count: int) -> int:
        return count * 2

    async def sell(self, count: int) -> int:
        return count * 3


RESERVED = {"schema": "s", "json": 1, "copy": True, "model_name": "m", "self": 2, "_id": 3}


def agent_with(function):
    agent = Agent("author")
    agent.skill("it")(function)
    return agent


@pytest.mark.parametrize(
    ("function", "parameters", "result"),
    [
        (greet, {"name": "Ada"}, "Hello, Ada!"),
        (nothing, {}, {"day": "2030-01-31"}),
        (context_between, {"a": 5, "b": 2}, [5, 1, 2, 3]),
        (context_first, {"number": 4}, [4, ["number"]]),
        (context_by_position, {"number": 4}, [4, 1]),
        (several, {"order": {"number": 4}, "point": {"x": 2}, "days": ["2030-01-31"]}, [4, 2, 2030, 1]),
        (model_by_name, {"order": {"number": 4}}, 4),
        (reserved, RESERVED, [*RESERVED.values(), 7]),
        (constrained, {"from": "Ada"}, ["Ada", 2, 3, [1]]),
        (ordinary_ctx, {"ctx": "text"}, "text"),
        (async_behind_a_plain_wrapper, {"name": "Ada"}, "Ada"),
        (plain_behind_an_async_wrapper, {"name": "Ada"}, "Ada"),
        (functools.cache(greet), {"name": "Ada", "times": 0}, "Hello, Ada"),
        (functools.partial(greet, times=2), {"name": "Ada"}, "Hello, Ada!!"),
        (Shop(), {"count": 2}, 4),
        (Shop().sell, {"count": 2}, 6),
    ],
)
async def test_a_function_gets_its_arguments(function, parameters, result):
    calls = {"other/echo": lambda given: given["name"]}
    assert (await run_skill(agent_with(function), "it", parameters, calls=calls)).result == result


def test_the_schema_has_the_arguments_under_their_own_names():
    schema = agent_with(constrained).skills["it"].input_schema
    assert (list(schema["properties"]), schema["required"]) == (["from", "copy", "top", "seen"], ["from"])
    described = {"type": "integer", "title": "Copy", "description": "How many", "minimum": 1, "default": 2}
    assert schema["properties"]["copy"] == described
    assert "argument" not in payloads.dump(agent_with(reserved).skills["it"].input_schema)


@pytest.mark.parametrize(
    ("function", "parameters", "fields"),
    [
        (constrained, {"copy": 0, "tpo": 1}, ["tpo", "from", "copy"]),
        (reserved, RESERVED | {"json": "x"}, ["json"]),
        (nothing, {"ctx": 1}, ["ctx"]),
    ],
)
async def test_bad_parameters_are_named_as_the_caller_knows_them(function, parameters, fields):
    with pytest.raises(errors.ParameterError) as caught:
        await run_skill(agent_with(function), "it", parameters)
    assert sorted(x.field for x in caught.value.violations) == sorted(fields)


async def test_annotations_may_name_the_types_of_the_function_that_declares_the_skill():
    class Local(BaseModel):
        text: str

    agent = Agent("author")

    @agent.skill()
    def echo(first: Local, second: Local) -> Local:
        return Local(text=first.text + second.text)

    outcome = await run_skill(agent, "echo", {"first": {"text": "a"}, "second": {"text": "b"}})
    assert outcome.result == {"text": "ab"}


def untyped(name, times: int): ...
def starred(*names: str): ...
def undefined(order: Missing): ...  # noqa: F821
def connected(name: str, database: sqlite3.Connection): ...
def called_back(then: Callable[[], None]): ...
def connecting() -> sqlite3.Connection: ...
def twice(ctx, context: SkillContext): ...
async def blocking(ctx: SyncSkillContext): ...
def yielding():
    yield 1


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (untyped, "`name` has no type"),
        (starred, r"it takes \*names.*functools.wraps"),
        (undefined, "the type of `order` cannot be read, as name 'Missing' is not defined"),
        (connected, "`database` cannot be read from JSON, being a sqlite3.Connection"),
        (called_back, "`then` cannot be read from JSON"),
        (connecting, "its result cannot be written as JSON"),
        (twice, "both `ctx` and `context`"),
        (blocking, "it is `async def`, so `ctx` is a SkillContext"),
        (yielding, "it yields"),
    ],
)
def test_a_function_that_cannot_be_a_skill_is_refused_where_it_is_declared(function, problem):
    with pytest.raises(TypeError, match=f"it cannot be a skill: {problem}"):
        agent_with(function)
