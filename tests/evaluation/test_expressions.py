import pytest

from crewline.evaluation.expressions import evaluate, references
from crewline.protocol.errors import ExpressionFailed

SCOPE = {"inputs": {"n": 3, "on": True, "list": [{"a": 1}, {"a": 2}], "text": "x"}}


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("${{ inputs.n }}", 3),
        ("${{inputs.n}}\n", 3),
        ("${{ inputs.n }} ", "3 "),
        ("${{ inputs.n }}${{ inputs.on }}", "3true"),
        ("${{ {a: {b: inputs.n}} }}", {"a": {"b": 3}}),
        ("${{ '${{' }} x }}", "${{ x }}"),
        ("${{ inputs.list[?a > `1`].a }}", [2]),
        ("${{ inputs.missing }}", None),
        ({"k": ["${{ inputs.text }}", 1]}, {"k": ["x", 1]}),
    ],
)
def test_one_expression_keeps_its_type_and_several_make_text(template, value):
    assert repr(evaluate(template, SCOPE)) == repr(value)


@pytest.mark.parametrize(
    "template", ["a ${{ inputs.missing }}", "${{ length(inputs.n) }}", "${{ inputs.text < `1` }}"]
)
def test_a_value_that_makes_no_sense_is_an_error(template):
    with pytest.raises(ExpressionFailed):
        evaluate(template, SCOPE)


@pytest.mark.parametrize(
    ("expression", "found"),
    [
        ("steps.a.result.x", [("steps", "a", "result", "x")]),
        ('steps."a-b".result[0].x', [("steps", "a-b", "result")]),
        ("steps.a.result[?x > y].z | [0]", [("steps", "a", "result")]),
        ("sort_by(inputs.x, &name) || context.y", [("inputs", "x"), ("context", "y")]),
        ("steps.*.result", [("steps",)]),
        ("steps.[a.result, b.result]", [("steps",)]),
        ("{k: !item}", [("item",)]),
    ],
)
def test_references_are_the_names_read_from_the_top(expression, found):
    assert references(f"${{{{ {expression} }}}}") == found
