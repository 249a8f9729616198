"""A skill that has had its effect, and whose result cannot be sent, must still be undone."""

import json
import math
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, Field, SecretStr

from crewline.protocol.limits import PAYLOAD, QUESTION
from harness.streams import serving


class Receipt(BaseModel):
    id: str = Field(serialization_alias="receipt")
    rate: float = 0
    raw: bytes = b""
    pin: SecretStr | None = None
    internal: str = Field("never sent", exclude=True)


class Charge(BaseModel):
    id: str
    cents: int


@dataclass
class Plain:
    id: str
    thing: object


def circular():
    value = {"id": "c1"}
    value["self"] = value
    return value


async def error_of(work, returns=object):
    async with serving(work, returns) as start:
        *_, answer = await (await start()).rest()
    return answer.error


RECEIPT = {"receipt": "c1", "rate": 0, "raw": "", "pin": None}


@pytest.mark.parametrize(
    ("result", "returns", "kept"),
    [
        ({"id": "c1", "cents": "many", "undeclared": 1}, Charge, {"id": "c1", "cents": "many"}),
        (Receipt(id="c1", rate=math.nan), Receipt, RECEIPT | {"rate": None}),
        (Receipt(id="c1", raw=b"\xff"), Receipt, RECEIPT | {"raw": None}),
        (Receipt(id="c1", pin="1234"), Receipt, RECEIPT | {"pin": "**********"}),
        ([Plain("c1", object())], object, [{"id": "c1", "thing": None}]),
        (object(), object, None),
    ],
)
async def test_what_can_be_written_of_a_refused_result_is_sent(result, returns, kept):
    async def work(ctx):
        return result

    error = await error_of(work, returns)
    assert (error.after_success, error.retryable, json.loads(error.result.json or "null")) == (
        True,
        False,
        kept,
    )
    assert error.code == "RESULT_INVALID"


def too_large():
    return {"id": "c1", "a": (half := "x" * (PAYLOAD.value // 2)), "b": half}


@pytest.mark.parametrize("result", [too_large, circular])
async def test_a_result_that_is_over_a_limit_keeps_its_small_parts(result):
    async def work(ctx):
        return result()

    error = await error_of(work)
    assert (error.code, error.after_success) == ("LIMIT_EXCEEDED", True)
    assert json.loads(error.result.json) == dict.fromkeys(result()) | {"id": "c1"}


@pytest.mark.parametrize(("fault", "code"), [("context", "RESULT_INVALID"), ("file", "LIMIT_EXCEEDED")])
async def test_a_refused_context_or_workspace_comes_with_the_whole_result(fault, code):
    async def work(ctx):
        if fault == "context":
            ctx.update_context("rate", math.nan)
        else:
            with (ctx.workspace / "sparse").open("wb") as file:
                file.truncate(2**30)
        return {"id": "c1"}

    error = await error_of(work)
    assert (error.code, error.after_success, error.result.json) == (code, True, '{"id":"c1"}')


async def test_a_caller_does_not_pass_on_the_success_of_a_nested_call():
    async with serving(lambda ctx: ctx.call("b/charge")) as start:
        stream = await start()
        await stream.send(await stream.read("call"), error={"code": "RESULT_INVALID", "after_success": True})
        error = (await stream.read("error")).error
    assert (error.code, error.after_success) == ("RESULT_INVALID", False)


async def test_too_long_a_question_is_not_asked():
    async def work(ctx):
        await ctx.require_approval("é" * (QUESTION.value // 2), key="fits", once=True)
        await ctx.require_approval("é" * (QUESTION.value // 2) + "?")

    async with serving(work) as start:
        stream = await start()
        asked = await stream.read("approval")
        await stream.send(asked, acknowledgement={})
        error = (await stream.read("error")).error
    assert (asked.approval.key, asked.approval.once) == ("fits", True)
    assert (error.code, error.after_success) == ("LIMIT_EXCEEDED", False)
