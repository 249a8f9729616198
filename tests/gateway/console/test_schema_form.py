"""What a form made from a schema shows, and the value that it reads from what was typed."""

from datetime import date, datetime
from enum import Enum
from types import SimpleNamespace
from typing import Literal

import pytest
from pydantic import BaseModel, SecretStr
from starlette.datastructures import FormData

from crewline.gateway.console import rendering
from crewline.gateway.console.schema_form import NOTHING, SchemaForm
from crewline.protocol import spellings
from crewline.protocol.errors import ParameterInvalid, Violation

TEXT, NUMBER, INTEGER = {"type": "string"}, {"type": "number"}, {"type": "integer"}
MOMENT = {"type": "string", "format": "date-time"}
SECRET = {"type": "string", "writeOnly": True}


def send(form, fields):
    pairs = [
        (name, x) for name, texts in fields.items() for x in ([texts] if isinstance(texts, str) else texts)
    ]
    return form.read(SimpleNamespace(form=FormData(pairs)))


def drawn(form):
    template = '{% import "schema_form.html" as schema_form %}{{ schema_form.fields(form) }}'
    return rendering.templates.from_string(template).render(form=form)


def holding(schema, required=False):
    return {"type": "object", "properties": {"x": schema}, "required": ["x"] if required else []}


@pytest.mark.parametrize(
    ("schema", "typed", "sent"),
    [
        (INTEGER, "123456789012345678901234567890", "123456789012345678901234567890"),
        (NUMBER, "9007199254740993", "9007199254740993"),
        (NUMBER, "2.10", "2.10"),
        (NUMBER, "\N{NO-BREAK SPACE}\N{MINUS SIGN}.5\N{ZERO WIDTH SPACE} ", "-0.5"),
        (INTEGER, "+0\N{FULLWIDTH DIGIT FOUR}\N{ARABIC-INDIC DIGIT TWO}", "42"),
        (TEXT, "007", '"007"'),
        (TEXT, ", ", '", "'),
        (TEXT, "Berlin\r\n", '"Berlin"'),
        (TEXT, "a:\r\n  b: 1\r\n", '"a:\\n  b: 1\\n"'),
        (TEXT | {"format": "email"}, " a@example.com ", '"a@example.com"'),
        (SECRET, " pass word ", '" pass word "'),
        ({"type": "boolean"}, "false", "false"),
        ({"enum": ["1", 1, True]}, "1", "1"),
        ({"enum": ["1", 1, True]}, '"1"', '"1"'),
        ({"oneOf": [{"const": "a", "title": "First"}, {"const": "b"}]}, "a", '"a"'),
        (TEXT | {"format": "date"}, "2030-01-31", '"2030-01-31"'),
        (TEXT | {"format": "time"}, "09:30", '"09:30:00"'),
        (MOMENT, ["2030-07-01T09:00", "Europe/Berlin"], '"2030-07-01T09:00:00+02:00"'),
        (MOMENT, ["2030-10-27T02:30", "+01:00"], '"2030-10-27T02:30:00+01:00"'),
        ({"type": "array", "items": TEXT}, "a, b\r\n\r\n 1 \r\n", '["a, b","1"]'),
        ({"type": "array", "items": NUMBER}, "1\n2.5", "[1,2.5]"),
        ({"type": "array", "items": {"enum": ["a", "b", "c"]}}, ["", "a", "c"], '["a","c"]'),
        ({"type": "array", "items": {"enum": ["a"]}}, [""], "[]"),
        ({"type": ["number", "null"]}, "", "null"),
        ({"type": "object"}, '{"a": [1.50]}', '{"a":[1.50]}'),
        ({}, "next week", '"next week"'),
        ({}, "1,5", '"1,5"'),
        ({}, "25", "25"),
        ({}, '"25"', '"25"'),
    ],
)
def test_the_value_is_what_was_meant(schema, typed, sent):
    assert spellings.dump(send(SchemaForm(schema), {"v": typed})) == sent


@pytest.mark.parametrize(
    ("schema", "typed", "cause"),
    [
        (NUMBER, "1,5", "no comma"),
        (NUMBER, "1,500", "no comma"),
        (NUMBER, "1 500", "no unit or spaces"),
        (NUMBER, "1_5", "no unit or spaces"),
        (NUMBER, "nan", "no unit or spaces"),
        (NUMBER, "5\N{SUPERSCRIPT TWO}", "no unit or spaces"),
        (NUMBER, "1e999", "more digits"),
        (NUMBER, "0.12345678901234567890123", "more digits"),
        (INTEGER, "1.000", "whole number"),
        (INTEGER, "9" * 5000, "at most 4,000 digits"),
        (NUMBER, " ", "required"),
        ({"type": "boolean"}, [], "required"),
        ({"enum": ["a"]}, "b", "one of the choices"),
        (MOMENT, ["2030-10-27T02:30", "Europe/Berlin"], "clocks change; give +02:00 or +01:00"),
        (MOMENT, ["2030-03-31T02:30", "Europe/Berlin"], "clocks change"),
        (MOMENT, ["2030-01-01T09:00", "Europe"], "needs a time zone"),
        (MOMENT, ["2030-01-01T09:00", ""], "needs a time zone"),
        ({"type": "array", "items": NUMBER}, "1\n\n2,5", "line 3 must have no comma"),
        ({"type": "object"}, "{“a”: 1}", "curly quote"),
        ({}, '{"a": 1, "a": 2}', "duplicate key"),
    ],
    ids=lambda x: str(x)[:30],
)
def test_what_could_mean_two_things_is_refused_beside_its_field(schema, typed, cause):
    form = SchemaForm(schema)
    with pytest.raises(ParameterInvalid) as refusal:
        send(form, {"v": typed})

    assert cause in refusal.value.message and cause in form.root.errors[0]


@pytest.mark.parametrize(
    ("schema", "required", "value"),
    [
        (TEXT, False, NOTHING),
        (TEXT, True, NOTHING),
        ({"type": ["string", "null"]}, False, NOTHING),
        ({"type": ["string", "null"]}, True, None),
        (TEXT | {"default": "deleted"}, False, ""),
        ({"type": ["integer", "null"], "default": 5}, False, None),
        ({"type": "array", "items": TEXT, "default": ["deleted"]}, False, []),
        ({"type": "array", "items": TEXT}, False, NOTHING),
        (SECRET | {"default": "never shown"}, False, NOTHING),
    ],
)
def test_an_empty_field_is_left_out_unless_that_would_mean_something_else(schema, required, value):
    assert send(SchemaForm(holding(schema, required)), {"v.x": ""}).get("x", NOTHING) == value


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Address(BaseModel):
    city: str
    floor: int = 1
    lift: bool


class Parcel(BaseModel):
    ship_to: Address
    bill_to: Address | None = None
    speed: Speed = Speed.SLOW
    days: list[Literal["mon", "tue"]] = []
    due: date | None = None
    at: datetime | None = None
    pin: SecretStr | None = None
    within: "Parcel | None" = None


def test_a_pydantic_model_gets_a_field_for_each_of_its_own():
    form = SchemaForm(Parcel.model_json_schema())
    widgets = {x.name: x.widget for x in form.root.members.values()}
    assert list(widgets.values()) == [
        "group",
        "group",
        "radios",
        "checkboxes",
        "date",
        "moment",
        "line",
        "json",
    ]
    assert form.root.members["ship_to"].label == "Ship to"
    assert 'name="v.ship_to.lift" value="true" >' in drawn(form)
    assert 'name="v.ship_to.lift" value="false" >' in drawn(form)

    blank = {x.name: "" for x in form.root.walk() if x.widget != "group"}
    typed = {"v.ship_to.city": "Oslo", "v.ship_to.floor": "1", "v.ship_to.lift": "false", "v.speed": "fast"}
    parcel = Parcel.model_validate(send(form, blank | typed))

    assert parcel == Parcel(ship_to=Address(city="Oslo", lift=False), speed=Speed.FAST)


def test_keys_that_look_alike_keep_their_own_values():
    form = SchemaForm(
        {"properties": {"a.b": TEXT, "a": holding(TEXT) | {"properties": {"b": TEXT}}, "": TEXT}}
    )
    names = [x.name for x in form.root.walk() if x.widget != "group"]

    assert send(form, dict(zip(names, "123", strict=True))) == {"a.b": "1", "a": {"b": "2"}, "": "3"}


def test_an_initial_value_keeps_what_was_not_touched():
    schema = {"properties": {"a": TEXT, "b": TEXT, "c": INTEGER, "d": TEXT}}
    form = SchemaForm(schema, {"a": "1\r\n2", "b": "old", "c": "no number", "d": "deleted", "other": 1})

    value = send(form, {"v.a": "1\r\n2", "v.b": "new", "v.c": '"no number"', "v.d": ""})

    assert value == {"a": "1\r\n2", "b": "new", "c": "no number", "other": 1}


@pytest.mark.parametrize(
    ("schema", "field", "typed"),
    [
        (SECRET, "v.x", "hunter2"),
        ({"anyOf": [TEXT | {"format": "password"}, {"type": "null"}]}, "v.x", "hunter2"),
        ({"type": "array", "items": TEXT, "writeOnly": True}, "v.x", "hunter2"),
        ({"type": "array", "items": holding(SECRET)}, "v.x", '[{"x": "hunter2"}]'),
        (holding(TEXT) | {"writeOnly": True}, "v.x.x", "hunter2"),
        ({"type": "object", "writeOnly": True}, "v.x", '{"hunter2": 1, "hunter2": 2}'),
    ],
)
def test_a_secret_is_never_shown(schema, field, typed):
    default = {"x": "hunter2"} if "properties" in schema else "hunter2"
    form = SchemaForm({"properties": {"x": schema | {"default": default}, "n": NUMBER}})
    assert "hunter2" not in drawn(form)

    with pytest.raises(ParameterInvalid) as refusal:
        send(form, {field: typed, "v.n": "many"})

    assert "hunter2" not in drawn(form) + refusal.value.message + str(form.typed)
    assert "Enter it again" in drawn(form) and 'value="many"' in drawn(form)


def test_violations_go_beside_the_nearest_field():
    form = SchemaForm(
        {"properties": {"to": holding(TEXT), "tags": {"type": "array", "items": TEXT}, "raw": {}}}
    )
    places = ("to.x", "tags[1]", "raw.a[0].b", "unknown")

    form.refuse(ParameterInvalid.of([Violation(x, "is wrong") for x in places]))

    assert {x.name: x.errors for x in form.root.walk() if x.errors} == {
        "v.to.x": ["is wrong"],
        "v.tags": ["item 2 is wrong"],
        "v.raw": ["a[0].b: is wrong"],
    }
    assert form.problems == ["unknown: is wrong"]


def test_references_that_multiply_give_a_form_of_bounded_size():
    levels = {
        f"n{i}": {"properties": {key: {"$ref": f"#/$defs/n{i + 1}"} for key in "abcd"}} for i in range(40)
    }

    form = SchemaForm({"$defs": levels | {"n40": TEXT}, "$ref": "#/$defs/n0"})

    assert 100 < len(list(form.root.walk())) < 700
