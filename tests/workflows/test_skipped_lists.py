import pytest

from harness.stacks import step


def over(expression, *needs, **keys):
    return step(value="${{ item }}", for_each=f"${{{{ {expression} }}}}", needs=list(needs), **keys)


@pytest.mark.parametrize("source", [step(**{"if": False}), step(["fail"], optional=True)])
async def test_for_each_over_a_step_with_no_result_is_skipped_too(stack, client, source):
    skipped = {
        "whole": over("steps.list.result", "list", approval="Go over ${{ steps.list.result }}?"),
        "chained": over("steps.whole.result[].name", "whole"),
        "below": over("steps.list.result.pages[0].rows[?n > `1`]", "list", **{"if": "${{ item.n }}"}),
        "sorted": over("sort(keys(steps.list.result))", "list"),
        "guarded": over("steps.other.result && steps.list.result", "list", "other"),
    }
    others = {
        "list": source,
        "other": step(value=["x"]),
        "default": over("steps.list.result || steps.other.result", "list", "other"),
        "end": step(value="done", needs=list(skipped)),
    }
    run = await client.run(stack.job(skipped | others))
    assert [(run.step(x).skipped, run.step(x).result) for x in skipped] == [(True, None)] * len(skipped)
    assert (run.step("default").result, run.step("end").result) == (["x"], "done")
    assert len(run.gaps) == source.get("optional", 0)


@pytest.mark.parametrize(
    "expression", ["steps.ran.result.rows", "steps.off.result || steps.ran.result.rows", "steps.ran.result"]
)
async def test_for_each_over_no_list_from_a_step_that_ran_is_an_error(stack, client, expression):
    steps = {
        "off": step(**{"if": False}),
        "ran": step(value={"a": 1}),
        "each": over(expression, "off", "ran"),
    }
    assert "must give a list" in (await client.run(stack.job(steps))).error.message
