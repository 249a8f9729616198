import json

import pytest

from harness.stacks import step

INPUTS = {
    "zero": {"type": "integer", "default": 0},
    "yes": {"type": "boolean", "default": True},
    "unset": {"default": None},
    "mode": {"enum": ["agile", "waterfall"], "default": "agile"},
    "wanted": {"default": "b"},
    "numeral": {"default": "3"},
    "word": {"default": "false"},
    "rows": {"default": [{"id": "a", "n": 0, "ok": True}, {"id": "b", "n": 2, "ok": False}, {"id": "c"}]},
    "options": {"type": "object", "properties": {"dry_run": {"type": "boolean"}}, "default": {}},
}


def workflow(condition, output=None):
    """The condition is on line 3."""
    steps = {
        "review": {"skill": "a/code-review", "with": {"file": "x"}},
        "each": {"skill": "a/code-review", "for_each": ["x"], "with": {"file": "${{ item }}"}},
        "off": step(**{"if": False}),
    }
    then = step(value="ran", needs=list(steps), **{"if": condition})
    return (
        f"name: test\nsteps:\n  then: {json.dumps(then)}\n"
        + "".join(f"  {name}: {json.dumps(x)}\n" for name, x in steps.items())
        + f"inputs: {json.dumps(INPUTS)}\noutput: {json.dumps(output or '${{ steps.then.result }}')}\n"
    )


async def test_every_operator_has_the_same_idea_of_truth(stack, client):
    false, true = [False, None, 0, 0.0, "", [], {}], [True, 1, -0.5, "x", " ", [0], {"a": None}]
    conditions = {
        "plain": "item.x",
        "twice": "!!item.x",
        "or": "item.x || false",
        "and": "item.x && true",
        "filter": "[item][?x]",
        "choice": "(item.x && 'y' || 'n') == 'y'",
        "not": "!item.x",
        "not-or": "!(false || item.x)",
    }
    steps = {
        name: step(value=True, for_each="${{ inputs.all }}", **{"if": f"${{{{ {text} }}}}"})
        for name, text in conditions.items()
    }
    run = await client.run(stack.job(steps, {"all": [{"x": x} for x in false + true]}, inputs={"all": {}}))
    for name in conditions:
        ran = [bool(x) != name.startswith("not") for x in run.step(name).result]
        assert ran == [False] * len(false) + [True] * len(true), name


async def test_an_expression_gives_what_it_plainly_says(flow):
    expected = {
        "!inputs.zero": True,
        "!inputs.rows[0].ok": False,
        "!inputs.rows[?n > `5`]": True,
        "!steps.review.skipped && !steps.review.result.strict": True,
        "(!inputs.yes) == false": True,
        "inputs.zero || `10`": 0,
        "inputs.unset || `10`": 10,
        "inputs.zero || inputs.yes": True,
        "inputs.yes && inputs.zero || `5`": 0,
        "inputs.unset == null": True,
        "inputs.rows[?ok == true].id": ["a"],
        "inputs.rows[?ok == false].id": ["b"],
        "inputs.rows[?error == 'error']": [],
        "inputs.rows[?n].id": ["b"],
        "inputs.rows[?n >= `0`].id": ["a", "b"],
        "inputs.rows[?id == inputs.wanted].n": [2],
        "inputs.rows[?n > steps.review.result.depth].id": ["b"],
        "inputs.rows | length(@) > inputs.zero": True,
        "inputs.wanted == `3`": False,
        "contains([`1`], true)": False,
        "steps.off.result.count > `0`": None,
        "'a}}b'": "a}}b",
    }
    assert await flow.result(workflow(True, {x: f"${{{{ {x} }}}}" for x in expected})) == expected


async def test_a_key_that_only_some_elements_have_is_never_taken_from_the_loop(flow):
    text = """
        name: test
        inputs: {rows: {default: [{id: p, index: 1}, {id: q}]}}
        steps:
          pick: {skill: a/do, for_each: [a, b], with: {value: "${{ inputs.rows[?index == `1`].id }}"}}
        output: ${{ steps.pick.result }}
    """
    assert await flow.result(text) == [["p"], ["p"]]


@pytest.mark.parametrize(
    ("expression", "value", "words"),
    [("context.x", "OFF", "neither true nor false"), ("context.x > '1.9.0'", "1.10.0", "compare versions")],
)
async def test_text_that_would_mislead_a_condition_fails_the_step(flow, expression, value, words):
    assert words in await flow.failure(workflow(f"${{{{ {expression} }}}}"), context={"x": value})


async def test_a_filter_sees_the_item_unless_the_element_has_such_a_key(flow):
    text = """
        name: test
        inputs: {rows: {default: [{id: a, index: 7}, {id: b, index: 8}]}}
        steps:
          pick: {skill: a/do, for_each: [b, a], with: {value: "${{ inputs.rows[?id == item && index > `5`].index }}"}}
        output: ${{ steps.pick.result }}
    """
    assert await flow.result(text) == [[8], [7]]


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("${{ !inputs.mode == 'agile' }}", "!(a == b)"),
        ("${{ inputs.zero == '0' }}", "compares number with string"),
        ("${{ inputs.yes == 'true' }}", "compares boolean with string"),
        ("${{ length(inputs.rows) > '1' }}", "compares number with string"),
        ("${{ inputs.mode == 'agil' }}", "is never 'agil'"),
        ("${{ steps.review.state == 'completed' }}", "COMPLETED"),
        ("${{ inputs.mode == 'agile' || 'waterfall' }}", "always true"),
        ("${{ 'false' }}", "always true"),
        ("${{ steps.review }}", "always true"),
        ("${{ steps.review.state }}", "always true"),
        ('${{ inputs.mode == "agile" }}', "single quotes: 'agile'"),
        ('${{ inputs.rows[?id == "a"] }}', "write 'a' for text"),
        ("${{ inputs.rows[?ok == True] }}", "write true, false or null"),
        ("${{ inputs.yes == True }}", "did you mean 'true'"),
        ("${{ inputs.options.dry_rnu }}", "did you mean 'dry_run'"),
        ("${{ inputs.rwos[*].id }}", "did you mean 'rows'"),
        ("${{ inputs.rows[?id == inputs.wnated] }}", "did you mean 'wanted'"),
        ("${{ steps.review.error.cod }}", "did you mean 'code'"),
        ("${{ steps.review.result.file.name }}", "has no 'name'"),
        ("${{ steps.each.result.strict }}", "write [*].strict"),
        ("${{ steps.each.result[?strcit] }}", "did you mean 'strict'"),
        ("${{ steps.review.result[0] }}", "works on a list"),
        ("${{ steps.my-step.result }}", 'steps."my-step"'),
        ("${{ inputs.zero\xa0== `0` }}", "no-break space"),
        ("${{ inputs.mode == ‘agile’ }}", "curly quote"),
        ("${{ inputs.zero }} == 0", "one ${{ expression }}"),
        ("!${{ inputs.yes }}", "one ${{ expression }}"),
        ("false", "one ${{ expression }}"),
    ],
)
async def test_a_condition_that_could_go_only_one_way_is_refused_with_its_line(flow, condition, words):
    refusal = await flow.refusal(workflow(condition))
    assert refusal.startswith("3: steps.then.if: ")
    assert words in refusal


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("inputs.numeral == `3`", "never equals text"),
        ("contains([`3`], inputs.numeral)", "never equals text"),
        ("inputs.word == false", "never equals text"),
        ("inputs.word", "neither true nor false"),
        ("!context.dry_run", "--context KEY:=false"),
        ("inputs.numeral < '10'", "to_number()"),
        ("inputs.rows > `0`", "have no order"),
        ("inputs.unset < `5`", "null has no order"),
        ("inputs.rows[?n > inputs.unset]", "null has no order"),
        ("inputs.rows[?id == b]", "single quotes: 'b'"),
    ],
)
async def test_a_value_that_would_decide_a_condition_by_mistake_fails_the_step(flow, expression, words):
    assert words in await flow.failure(workflow(f"${{{{ {expression} }}}}"), context={"dry_run": "no"})


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("    if: ! ${{ inputs.x }}", "${{ !x }}"),
        ("    with: {value: {'${{ inputs.x }}': 1}}", "a key is never evaluated"),
        ("    for_each: [{name: a}]\n    with: {value: '${{ item.nmae }}'}", "did you mean 'name'"),
    ],
)
async def test_what_would_be_dropped_or_never_evaluated_is_refused(flow, line, words):
    text = f"name: test\ninputs: {{x: {{default: 1}}}}\nsteps:\n  one:\n    skill: a/do\n{line}\n"
    refusal = await flow.refusal(text)
    assert refusal.startswith(f"{text.count(chr(10))}: ")
    assert words in refusal
