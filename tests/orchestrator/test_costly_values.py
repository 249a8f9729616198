"""Small files and values that would cost without bound are refused, while the orchestrator serves others."""

import json

import pytest

from crewline.client import Job, State, errors
from crewline.protocol.limits import MIB
from harness.stacks import history, step


@pytest.fixture
def database():
    """Only the last test reaches the database with its values."""
    return "sqlite"


TEXT = step(["produce", MIB])
X = "steps.source.result"
DOUBLINGS = " | ".join(["[@, @]"] * 15)
ZEROS = f"`{json.dumps([0] * 600, separators=(',', ':'))}`"


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(f"${{{{ {X} | {DOUBLINGS} }}}}", id="copies"),
        pytest.param(f"${{{{ {X} | {DOUBLINGS} | length(to_string(@)) }}}}", id="copies made into text"),
        pytest.param(f"${{{{ length(join({X}, map(&'', {ZEROS}))) }}}}", id="a long separator"),
        pytest.param(f"${{{{ {ZEROS}[*].not_null({X}) }}}}", id="an outer name in a projection"),
        pytest.param(f"${{{{ {X} }}}}" * 20_000, id="many expressions in a text", marks=pytest.mark.wide),
    ],
)
async def test_an_expression_that_multiplies_a_value_fails_its_step(value, stack, client):
    run = await client.run(stack.job({"source": TEXT, "use": step(value=value, needs="source")}))
    assert (run.state, run.error.code) == (State.FAILED, "LIMIT_EXCEEDED")
    assert "expression size limit of 256 MiB" in run.error.message


@pytest.mark.wide
async def test_other_runs_complete_while_an_expression_takes_too_long_and_it_can_be_cancelled(stack, client):
    missing = "${{ inputs.names[?!contains(inputs.numbers, @)] }}"
    lists = {"names": [f"n{x}" for x in range(50_000)], "numbers": list(range(50_000))}
    steps = {"first": step(), "slow": step(value=missing, needs="first")}
    job = stack.job(steps, lists, inputs={key: {} for key in lists})
    run_id = (await client.start(job)).run_id
    assert await client.call("a/do", {"value": "healthy"}) == "healthy"
    assert not (await client.get(run_id)).state.ended
    await client.cancel(run_id)
    assert (await client.wait(run_id)).state is State.CANCELLED


async def test_nesting_that_grows_step_by_step_is_refused_at_its_limit(stack, client):
    steps = {"s0": step(value=1)}
    for number in range(1, 9):
        deeper = "[" * 10 + f" steps.s{number - 1}.result " + "]" * 10
        steps[f"s{number}"] = step(value=f"${{{{ {deeper} }}}}", needs=f"s{number - 1}")
    run = await client.run(stack.job(steps))
    assert (run.step("s6").state, run.step("s7").error.details["limit"]) == (State.COMPLETED, "JSON depth")


async def test_aliases_cannot_multiply_a_text(stack, client):
    file = stack.folder / "aliases.yaml"
    copies = f"[&a {'é' * 100_000}{', *a' * 200}]"
    file.write_text(f"name: x\nsteps:\n  one: {{skill: a/do, with: {{value: {copies}}}}}\n")
    with pytest.raises(errors.LimitExceeded, match="with its aliases expanded"):
        await client.start(Job(file))


async def test_the_gaps_of_a_job_that_are_not_kept_are_counted(client):
    run = await client.run(Job("a/do", gaps=[f"gap {x}" for x in range(130)]))
    assert run.gaps[99:] == ["gap 99", "and 30 more that came with the job"]


def with_schema(stack, schema, value):
    return stack.job({"one": step()}, {"x": value}, inputs={"x": schema})


BACKTRACKS = "^(a|a)*$"
ALMOST = "a" * 60 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": BACKTRACKS}, ALMOST),
        pytest.param({"$schema": DRAFT_7, "pattern": BACKTRACKS}, ALMOST, marks=pytest.mark.wide),
        pytest.param(
            {"additionalProperties": False, "patternProperties": {BACKTRACKS: {}}},
            {ALMOST: 1},
            marks=pytest.mark.wide,
        ),
    ],
)
async def test_a_pattern_that_backtracks_is_stopped(schema, value, stack, client):
    with pytest.raises(errors.LimitExceeded, match=r"\(a\|a\).* is over the pattern time limit"):
        await client.start(with_schema(stack, schema, value))


async def test_a_schema_that_loops_or_is_endless_is_refused(stack, client):
    with pytest.raises(errors.ConfigurationError, match="leads back to itself"):
        await client.start(with_schema(stack, {"allOf": [{"$ref": "#/properties/x"}]}, 1))
    with pytest.raises(errors.ConfigurationError, match="more than 100,000 characters"):
        await client.start(with_schema(stack, {"pattern": "((a{200}){200}){200}"}, "a"))


@pytest.mark.wide
async def test_references_that_double_at_every_turn_are_stopped(stack, client):
    twice = {f"d{x}": {"allOf": [{"$ref": f"#/properties/x/$defs/d{x + 1}"}] * 2} for x in range(50)}
    schema = {"$defs": twice | {"d50": {}}, "$ref": "#/properties/x/$defs/d0"}
    with pytest.raises(errors.LimitExceeded, match="schema time limit"):
        await client.start(with_schema(stack, schema, 1))


async def test_schemas_still_mean_what_the_standard_says(stack, client):
    tree = {"type": "array", "items": {"$ref": "#/properties/x"}}
    keys = {"properties": {"id": {}}, "patternProperties": {"^n_": {"type": "integer"}}}
    keys["additionalProperties"] = False
    unique, records = {"uniqueItems": True}, [{"id": x} for x in range(20_000)]
    for schema, fits, misfits in [
        (tree, [[], [[], []]], [[], [1]]),
        (keys, {"id": "a", "n_1": 1}, {"n_1": "a"}),
        (keys, {}, {"other": 1}),
        ({"pattern": r"^(?!0)\d{2,1000000}$"}, "10", "01"),
        (unique, [1, True, [0], [False], "1"], [{"a": 1, "b": 2}, {"b": 2.0, "a": 1}]),
        (unique, records, [*records, {"id": 7}]),
    ]:
        await client.plan(with_schema(stack, schema, fits))
        with pytest.raises(errors.ParameterInvalid):
            await client.plan(with_schema(stack, schema, misfits))


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.wide)])
async def test_what_one_database_cannot_hold_as_text_is_kept_in_every_place(stack, client):
    value = {"nul\0key": ["\0", 10**400, -(2**63) - 1, "\U0001f600"]}
    script = [["log", "a\0b"], ["gap", "a\0b"], ["set_context", "a\0b", value], ["checkpoint", value]]
    steps = {
        "one": step(*script, ["partial", value], value="${{ inputs.x }}", approval="a\0b?"),
        "two": step(["fail", "A\0B"], needs="one"),
    }
    job = stack.job(steps, {"x": value}, inputs={"x": {}}, name="a\0b", concurrency=10**30)
    run = await client.run(job)
    await client.approve(run.run_id, "one", "a\0b")
    run = await client.wait(run.run_id)
    assert (run.workflow, run.error.code, run.gaps) == ("a\0b", "A\0B", ["a\0b"])
    assert run.step("one").result == value
    assert (await history(client, run.run_id, "skill_progress"))[0].data["partial_result"] == value
