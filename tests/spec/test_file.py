from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crewline.agents.shared.spec import Spec, dump_spec, parse_spec
from crewline.protocol.errors import FileInvalid


def spec_with(*lines):
    return "name: Test\nentities:\n  boat:\n    fields:\n" + "".join(f"      {line}\n" for line in lines)


@settings(max_examples=150)
@given(
    st.text(st.characters(exclude_categories=("C", "Zl", "Zp")), min_size=1, max_size=12).filter(str.strip)
)
def test_any_text_survives_the_file(text):
    field = {"type": "choice", "label": text, "choices": [text]}
    spec = Spec.model_validate({"name": text, "entities": {"boat": {"fields": {"kind": field}}}})
    assert parse_spec(dump_spec(spec), "spec.yaml") == spec


def test_choices_that_look_like_other_yaml_stay_text():
    text = spec_with('a: {choices: ["1e3", "null", no, 2030-01-01, "a: b, [c]", "? x", "007", "<<", "="]}')
    spec = parse_spec(text, "spec.yaml")
    assert parse_spec(dump_spec(spec), "spec.yaml") == spec


def test_short_forms():
    spec = parse_spec(spec_with("a:", "b: money", "c: {to: boat}", "d: {choices: [x, y]}"), "spec.yaml")
    types = [field.type for field in spec.entities["boat"].fields.values()]
    assert types == ["string", "decimal", "reference", "choice"]


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("a: strng", "did you mean 'string'"),
        ("a: {requird: true}", "did you mean 'required'"),
        ("a: {pattern: x}", "unknown key"),
        ("a: {required: yes}", "true or false"),
        ("a: {min: 0}", "`min` does not apply"),
        ("a: {type: integer, min: low}", "must be a number"),
        ("a: {type: integer, min: 0.5}", "cannot hold"),
        ("a: {type: decimal, max: 1e40}", "cannot hold"),
        ("a: {type: float, max: .inf}", "must be a number"),
        ("a: {type: integer, min: 5, max: 1}", "less than"),
        ("a: {type: integer, min: 5, default: 1}", "the default 1"),
        ("a: {type: date, default: 2030-02-30}", "the default"),
        ("a: {choices: [x], default: y}", "the default 'y'"),
        ("a: {choices: [1, 2]}", "in quotes"),
        ("a: choice", "needs `choices`"),
        ("a: {to: bot}", "did you mean 'boat'"),
        ("a: {to: boat, required: true, on_delete: set_null}", "cannot be emptied"),
        ("id: integer", "has a numeric `id` already"),
        ("Name: text", "would both be 'name'"),
        ("'{}': text", "needs a letter"),
        ('"a\\nb": text', "one line"),
    ],
)
def test_a_fault_is_named_with_its_line(field, message):
    with pytest.raises(FileInvalid) as caught:
        parse_spec(spec_with("name: string", field), "my.yaml")
    assert caught.value.message.startswith("my.yaml:6: ")
    assert message in caught.value.message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a spec is a mapping"),
        ("name: X", "entities: is missing"),
        (spec_with("a: text") + "  boats: {fields: {a: text}}", "would both be 'boats'"),
        (spec_with("a: text") + "  boat_read: {fields: {a: text}}", "would both be 'BoatRead'"),
        (spec_with("a: {to: boat}", "a_id: integer"), "would both be 'a_id'"),
        (spec_with("a: date", "b: text") + "    rules: [ordered: [a, b]]", "two dates"),
        (spec_with("a: date") + "    rules: [unique: [a, b]]", "unknown field 'b'"),
        (spec_with("a:", "b:", "a_b: {unique: true}") + "    rules: [unique: [a, b]]", "share its name"),
        (spec_with("a: date") + "    rules: [total: a]", "unknown key"),
    ],
)
def test_a_fault_across_parts_is_refused(text, message):
    with pytest.raises(FileInvalid, match=message):
        parse_spec(text, "my.yaml")


def test_the_manuals_example_is_valid():
    manual = (Path(__file__).parents[2] / "docs/crew/spec.md").read_text(encoding="utf-8")
    example = manual.partition("```yaml\n")[2].partition("```")[0]
    assert list(parse_spec(example, "spec.md").entities) == ["boat", "tag", "rental", "rental_line"]
