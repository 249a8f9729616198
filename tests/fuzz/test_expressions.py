import json
from contextlib import suppress

import jmespath
import pytest
from hypothesis import strategies as st

from crewline.evaluation import expressions
from crewline.orchestrator.workflow.registry import read_workflow
from crewline.orchestrator.workflow.skills import Crew
from crewline.protocol.errors import ExpressionFailed, FileInvalid
from harness.fuzzing import fuzz, soup

SCOPE = {"a": {"b": [3, 1.5, {"a": "${{ b }}"}], "a": "}}"}, "b": [{"a": 2}, {"a": 1}], "c": "text", "d": 0}
ATOMS = ["a", "b", "c", "d", "@", '"a"', "`1`", "`null`", "'}}'", "'${{'", '`{"a": {"a": 1}}`', "`1e999`"]
FUNCTIONS = sorted(jmespath.functions.Functions.FUNCTION_TABLE)
FORMS = [
    *(
        "{0}.a",
        "{0}.b",
        "{0}[0]",
        "{0}[::-1]",
        "{0}[::0]",
        "{0}[*].a",
        "{0}[]",
        "{0}.*",
        "(!({0}))",
        "({0})",
        "&{0}",
    ),
    *("{0} | {1}", "{0} || {1}", "{0} && {1}", "{0} < {1}", "{0} == {1}", "{0}[?{1}]", "[{0}, {1}]"),
    *(
        "{{a: {{b: {0}}}}}",
        "{0}.[{1}]",
        "{0}[0].b",
        "{2}({0})",
        "{2}({0}, {1})",
        "{2}({0}, &{1})",
        "{2}(&{0}, {1})",
    ),
]
EXPRESSIONS = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, st.sampled_from(FUNCTIONS)),
    max_leaves=8,
)


def by_jmespath(expression):
    """Its value as JSON, or None where JMESPath gives none that JSON can hold."""
    with suppress(Exception):
        return json.dumps(jmespath.search(expression, SCOPE), allow_nan=False, separators=(",", ":"))


def meets_zero(expression):
    """Whether JMESPath comes upon a 0, which is true there and false here."""
    seen = []

    class Watching(jmespath.visitor.TreeInterpreter):
        def visit(self, node, value):
            seen.append(found := super().visit(node, value))
            return found

    with suppress(Exception):
        Watching().visit(jmespath.compile(expression).parsed, SCOPE)
    return any(x == 0 and x is not False for x in seen)


def ours(text, scope=SCOPE):
    with suppress(ExpressionFailed):
        return json.dumps(expressions.evaluate(text, scope), separators=(",", ":"))


@fuzz(80, EXPRESSIONS)
def test_an_expression_gives_what_jmespath_does_from_only_the_names_that_it_is_said_to_read(expression):
    text, expected = f"${{{{ {expression} }}}}", by_jmespath(expression)
    if meets_zero(expression) or ("<" in expression and ours(text) is None):
        return
    assert ours(text) == expected
    if expected is not None and () not in (read := expressions.references(text)):
        assert ours(text, {key: x for key, x in SCOPE.items() if any(key == y[0] for y in read)}) == expected


@fuzz(80, EXPRESSIONS)
def test_a_condition_its_negation_and_a_filter_follow_one_rule(expression):
    with suppress(ExpressionFailed):
        holds = expressions.holds(f"${{{{ {expression} }}}}", SCOPE)
        assert expressions.holds(f"${{{{ !({expression}) }}}}", SCOPE) is not holds
        assert expressions.evaluate(f"${{{{ ({expression}) && 'y' || 'n' }}}}", SCOPE) == "ny"[holds]
        assert expressions.evaluate(f"${{{{ length([@][?{expression}]) }}}}", SCOPE) == holds


@fuzz(60, EXPRESSIONS, st.sampled_from(["if", "for_each", "approval"]))
def test_any_expression_passes_the_checks_or_is_refused_with_its_line(expression, key):
    row = {"type": "object", "properties": {"a": {"$ref": "#/$defs/row"}, "b": {"enum": [1, "x"]}}}
    rows = {"type": "array", "items": {"$ref": "#/$defs/row"}, "$defs": {"row": row}}
    step = {"skill": "a/do", key: f"${{{{ inputs.rows[?{expression}] || (inputs.rows[0] | {expression}) }}}}"}
    text = json.dumps({"name": "w", "inputs": {"rows": rows}, "steps": {"one": step}})
    try:
        assert read_workflow(text, "w.yaml").checked(Crew({"a": None})).steps
    except FileInvalid as error:
        assert error.message.startswith(f"w.yaml:1: steps.one.{key}: ")


@fuzz(
    40,
    st.lists(
        st.tuples(soup(["}", "}}", "{", " ", "\n", "'"], 3), st.text("${} \na", max_size=5)), min_size=2
    ),
)
def test_text_around_expressions_is_kept_and_a_value_is_never_evaluated(parts):
    parts = [(literal.replace("$", ""), value) for literal, value in parts]
    text = "".join(f"{literal}${{{{ v[{n}] }}}}" for n, (literal, _) in enumerate(parts))
    assert expressions.evaluate(text, {"v": [x for _, x in parts]}) == "".join(map("".join, parts))


@pytest.mark.filterwarnings("ignore:deprecated string literal syntax")
@fuzz(80, soup([*ATOMS, *"[](){}.,:|&!*?<=-`'\"\\ 0", "}}", "${{", "length(", "\\ud800", "²"]))
def test_any_text_is_evaluated_or_refused_as_an_expression(text):
    with suppress(ExpressionFailed):
        expressions.references(f"${{{{{text}}}}}")
        json.dumps(
            expressions.evaluate(f"${{{{{text}}}}}", SCOPE), allow_nan=False, ensure_ascii=False
        ).encode()


@pytest.mark.parametrize(
    ("turn", "times", "limit"),
    [
        ("|[@,@]", 60, "copies"),
        ("|[].[@,@]", 60, "copies"),
        ("|to_string([@])", 60, "copies"),
        ("[]", 900, "chain"),
    ],
)
def test_an_expression_that_would_exhaust_memory_or_the_stack_is_refused_unevaluated(turn, times, limit):
    assert ours(f"${{{{ b{turn * 5} }}}}") == by_jmespath(f"b{turn * 5}") is not None
    with pytest.raises(ExpressionFailed, match=limit):
        expressions.references(f"${{{{ b{turn * times} }}}}")
