"""A value crosses unchanged, or is refused with its place."""

import json
import math
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    SecretStr,
    computed_field,
    field_serializer,
    model_serializer,
    model_validator,
)

from crewline.client import Job, State, errors
from crewline.protocol import masking
from crewline.sdk import Agent, SkillContext, SkillError
from crewline.sdk.testing import run_skill
from harness.stacks import PUPPET, ROOT

MODELS = PUPPET.with_name("random_models.py")
COURIERS = f"""
[agents.sender]
module = "{MODELS}:sender"
may_call = ["receiver/*"]

[agents.receiver]
module = "{MODELS}:receiver"
"""


@pytest.mark.wide
async def test_random_models_arrive_unchanged_and_match_their_calls_in_a_new_process(new_stack):
    stack = new_stack(COURIERS)
    async with stack.client() as client:
        paused = await client.run(Job("sender/send"))
    assert (paused.state, paused.error) == (State.PAUSED, None)
    stack.kill()
    async with stack.client() as client:
        await client.approve(paused.run_id, "send")
        run = await client.wait(paused.run_id)
    assert [answer for answer in run.result if answer is not True] == []
    assert len(run.steps) == len(paused.steps) == len(run.result) + 1 > 80


class Nothing(BaseModel):
    pass


class Row(BaseModel):
    mean: Any = None


class Login(BaseModel):
    password: SecretStr


async def run(body, returns=Any, parameters=None, takes=Nothing, **options):
    async def skill(params, ctx):
        return await body(params, ctx)

    skill.__annotations__ = {"params": takes, "ctx": SkillContext, "return": returns}
    agent = Agent("author")
    agent.skill()(skill)
    return await run_skill(agent, "skill", parameters, **options)


async def result_of(value, returns=Any):
    async def give(params, ctx):
        return value

    return (await run(give, returns)).result


async def parameters_of(value):
    outcome = await run(lambda _, ctx: ctx.call("other/skill", value), calls={"other/skill": None})
    return outcome.calls[0][1]


async def update_context(ctx, value):
    ctx.update_context("rows", value["rows"])


BOUNDARIES = {
    "result": lambda value: result_of(value),
    "result ": lambda value: result_of(value, dict[str, list[Any]]),
    "parameters": parameters_of,
    "parameters ": lambda value: run(None, parameters=value),
    "checkpoint": lambda value: run(lambda _, ctx: ctx.checkpoint(value)),
    "partial_result": lambda value: run(lambda _, ctx: ctx.partial(value)),
    "context": lambda value: run(lambda _, ctx: update_context(ctx, value)),
}
UNSENDABLE = {
    "nan": (math.nan, "finite"),
    "infinity": (-math.inf, "finite"),
    "keys": ({1: "a", "1": "b"}, "two keys"),
    "bytes": (b"\xff", "UTF-8"),
    "surrogate": ("\ud800", "surrogate"),
    "digits": (10**5000, "digits"),
    "object": (object(), "JSON"),
}


@pytest.mark.parametrize("holder", [dict, Row])
@pytest.mark.parametrize("kind", UNSENDABLE)
@pytest.mark.parametrize("boundary", BOUNDARIES)
async def test_what_json_cannot_hold_is_refused_with_its_place(boundary, kind, holder):
    value, problem = UNSENDABLE[kind]
    with pytest.raises(SkillError) as refusal:
        await BOUNDARIES[boundary]({"rows": [0, holder(mean=value)]})
    [violation] = refusal.value.violations
    assert violation.field == f"{boundary.strip()}.rows[1].mean"
    assert problem in violation.description


@pytest.mark.parametrize("kind", UNSENDABLE)
async def test_the_client_refuses_them_with_their_place(kind, client):
    value = {"value": [UNSENDABLE[kind][0]]}
    for field, send in [
        ("parameters", client.call("a/do", value)),
        ("context", client.run(Job("a/do", context=value))),
        ("context", client.sessions.create(context=value)),
        ("parameters", client.retry("0" * 16, value)),
    ]:
        with pytest.raises(errors.ParameterInvalid) as refusal:
            await send
        assert [x.field for x in refusal.value.violations] == [f"{field}.value[0]"]


async def test_the_client_sends_models_sets_and_dates(client):
    value = [Login(password="made-up"), {"b", "a"}, date(2027, 1, 2)]
    assert await client.call("a/do", {"value": value}) == [{"password": "made-up"}, ["a", "b"], "2027-01-02"]


def test_json_text_with_a_key_twice_is_refused(stack, tmp_path):
    (file := tmp_path / "parameters.json").write_text('{"value": {"a": 1, "a": 2}}')
    assert 'duplicate key "a"' in stack.cli("call", "a/do", "--params", file, code=2).stderr


async def test_a_value_that_holds_itself_is_refused():
    value = {"rows": []}
    value["rows"].append(value)
    for boundary in BOUNDARIES.values():
        with pytest.raises(errors.LimitExceeded, match="depth"):
            await boundary(value)


async def test_an_error_keeps_its_code_when_its_details_cannot_be_sent():
    async def fail(params, ctx):
        raise SkillError("BUSY", "no", True, details={"load": math.nan, "retry_after": 3}, result=[b"\xff"])

    with pytest.raises(SkillError) as raised:
        await run(fail)
    error = raised.value
    assert (error.code, error.retryable, error.details, error.result) == (
        "BUSY",
        True,
        {"retry_after": 3},
        None,
    )
    assert "error.details.load" in error.message and "error.result[0]" in error.message


async def test_secrets_are_masked_in_partial_results_and_errors():
    masking.remember(secret := "made-up-4f1c9a77")
    leak = {secret: [f"key {secret}", SecretStr("other")]}

    async def fail(params, ctx):
        raise SkillError("NO", "no", details=leak, result=leak)

    with pytest.raises(SkillError) as raised:
        await run(fail)
    shown = (await run(lambda _, ctx: ctx.partial(leak))).partial_results[0]
    assert raised.value.details == raised.value.result == shown == {"***": ["key ***", "**********"]}


async def test_a_result_never_holds_asterisks_for_a_secret():
    class Revealed(Login):
        @field_serializer("password", when_used="json")
        def reveal(self, password):
            return password.get_secret_value()

    for returns in (Login, Any):
        with pytest.raises(errors.ResultInvalid, match=r"result\.password: is a secret"):
            await result_of(Login(password="made-up"), returns)
    assert await result_of(Revealed(password="made-up"), Revealed) == {"password": "made-up"}


async def test_a_result_is_written_as_its_model_says():
    class Figures(BaseModel):
        mean: Annotated[float, PlainSerializer(lambda x: None if math.isnan(x) else x)]
        hidden: Any = Field(exclude=True)
        count: int = Field(serialization_alias="n")

        @computed_field
        def double(self) -> int:
            return 2 * self.count

    figures = Figures(mean=math.nan, hidden=[math.nan, SecretStr("x"), b"\xff"], count=2)
    for returns in (Figures, Any):
        assert await result_of(figures, returns) == {"mean": None, "n": 2, "double": 4}


async def test_a_typed_result_is_refused_with_its_place():
    class Figure(BaseModel):
        mean: float = 0
        raw: bytes = b""

    for name, value in (("mean", math.nan), ("raw", b"\xff")):
        with pytest.raises(errors.ResultInvalid) as refusal:
            await result_of([{}, {name: value}], list[Figure])
        assert [x.field for x in refusal.value.violations] == [f"result[1].{name}"]


async def test_a_models_settings_for_writing_apply_to_results_and_not_to_parameters():
    class Timed(BaseModel, ser_json_timedelta="float"):
        took: timedelta

    class Loose(BaseModel, ser_json_bytes="hex"):
        data: Any

    assert await result_of(Loose(data=b"\xff"), Loose) == {"data": "ff"}
    assert await result_of(Timed(took=90), Timed) == {"took": 90}
    assert await parameters_of(Timed(took=90)) == {"took": "PT1M30S"}


async def test_a_field_that_can_be_read_only_once_arrives_whole():
    class Lazy(Login):
        numbers: Iterable[int]

    assert await parameters_of(Lazy(password="x", numbers=range(3))) == {
        "password": "x",
        "numbers": [0, 1, 2],
    }


async def test_a_model_that_is_only_complete_inside_another_crosses():
    class Leaf(BaseModel):
        tree: "Tree | None" = None
        tags: set[str]

    class Tree(BaseModel):
        leaf: Leaf
        note: Any = None

    tree = Tree(leaf={"tags": ["a"]})
    expected = {"leaf": {"tree": None, "tags": ["a"]}, "note": None}
    assert await parameters_of(tree) == await result_of(tree, Tree) == expected


async def test_a_checkpoint_is_read_back_by_its_model():
    class Saved(Login, extra="forbid"):
        done: int = Field(serialization_alias="out", exclude=True)

    saved = Saved(password="made-up", done=3)
    outcome = await run(lambda _, ctx: ctx.checkpoint(saved))
    assert Saved.model_validate(outcome.checkpoints[0]) == saved


class Cat(BaseModel):
    name: str


class Dog(BaseModel):
    name: str


class Tabby(Cat):
    stripes: int


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Cat | Dog, Dog(name="Rex")),
        (str | bytes, b"text"),
        (str | date, date(2027, 1, 2)),
        (Cat, Tabby(name="Tom", stripes=3)),
        (Annotated[int, AfterValidator(lambda x: x * 2)], 1),
    ],
)
async def test_a_field_that_would_arrive_as_another_value_is_refused_by_name(kind, value):
    class Holder(BaseModel):
        fine: int = 1
        held: kind

    with pytest.raises(errors.ParameterInvalid, match=r"parameters\.held: would not be read back"):
        await parameters_of(Holder(held=value))


async def test_a_skills_own_parameters_pass_a_validator_that_changes_them_once():
    class Price(BaseModel):
        cents: Annotated[int, AfterValidator(lambda x: x * 100)]
        note: str = ""

    def forward(params, ctx):
        return ctx.call("other/skill", params.model_copy(update={"note": "again"}))

    outcome = await run(forward, parameters={"cents": 3}, takes=Price, calls={"other/skill": None})
    assert outcome.calls == [("other/skill", {"cents": 3, "note": "again"})]


async def test_models_with_conversions_of_their_own_are_sent_in_the_form_that_they_read():
    class Money:
        def __init__(self, text):
            self.text = text

    class Pair(BaseModel):
        left: str
        right: str

        @model_serializer
        def join(self) -> str:
            return f"{self.left}:{self.right}"

        @model_validator(mode="before")
        @classmethod
        def split(cls, text):
            return dict(zip(["left", "right"], text.split(":"), strict=True))

    class Order(BaseModel):
        model_config = ConfigDict(val_json_bytes="base64")
        price: Annotated[Money, PlainValidator(Money), PlainSerializer(lambda x: x.text)]
        pair: Pair
        photo: bytes
        loose: dict[str, Any]
        note: str = None

    loose = {"day": date(2027, 1, 2), "path": (Path("a"), {2, 1})}
    assert await parameters_of(Order(price="3 EUR", pair="a:b", photo=b"\xff", loose=loose)) == {
        "price": "3 EUR",
        "pair": "a:b",
        "photo": "_w==",
        "loose": {"day": "2027-01-02", "path": ["a", [1, 2]]},
    }


async def test_calls_that_the_release_stored_are_not_made_again(new_stack):
    """The dump's run sent a set and a secret, and waits for an approval."""
    stack = new_stack(f'[agents.post]\nmodule = "{PUPPET.with_name("post.py")}:agent"\nmay_call = ["post/*"]')
    with closing(sqlite3.connect(stack.home / "crewline.db")) as connection:
        connection.executescript((ROOT / "tests/sdk/stored_calls.sql").read_text())
        [(run_id,)] = connection.execute("SELECT id FROM crewline_runs")
    async with stack.client() as client:
        await client.approve(run_id, "announce")
        done = await client.wait(run_id)
    calls = [f"{run_id}/announce/send{suffix}" for suffix in ("", "#2", "#3", "#4")]
    assert done.result == calls
    assert [json.loads(x) for x in (stack.home / "sent").read_text().splitlines()] == calls[3:]
