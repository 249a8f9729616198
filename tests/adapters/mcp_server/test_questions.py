import pytest

from harness.mcp_servers import NEW, OLD, Project, questions, step

ADA = {"name": "Ada"}


@pytest.mark.parametrize("revision", [OLD, NEW])
async def test_questions_suspend_the_step_and_repeat_no_effect(revision, tmp_path):
    project = Project(tmp_path, revision)
    script = (["note", "1"], ["ask", "Who?"], ["note", "2"], ["ask", "Who?"], ["note", "3"])
    outcome = await project.run({"a": step(*script)}, ADA, None)
    assert outcome.steps["a"].result["data"]["said"] == [
        {"action": "accept", "content": ADA},
        {"action": "decline"},
    ]
    assert project.effects == ["1", "2", "3"]
    assert questions(outcome) == ["t/do: Who?\nAnswer null to decline."] * 2


@pytest.mark.wide
@pytest.mark.parametrize("revision", [OLD, NEW])
async def test_a_tool_that_is_safe_to_repeat_keeps_its_answers_through_a_crash(revision, tmp_path):
    project = Project(tmp_path, revision)
    outcome = await project.run(
        {"a": step(["ask", "Who?"], ["note", "x"], ["die", "x", 1], tool="look")}, ADA
    )
    assert outcome.steps["a"].result["data"]["said"] == [{"action": "accept", "content": ADA}]


async def test_a_retry_after_a_failure_asks_anew(tmp_path):
    script = (["ask", "Who?"], ["note", "x"], ["fail", "x", 1])
    outcome = await Project(tmp_path).run({"a": step(*script, retry={"on": ["TOOL_FAILED"]})}, None, ADA)
    assert outcome.steps["a"].result["data"]["said"] == [{"action": "accept", "content": ADA}]


@pytest.mark.wide
async def test_questions_of_parallel_calls_are_never_mixed_up(tmp_path):
    """An old server on standard output does not say which call a question is from."""
    names = list("abcd")
    steps = {x: step(["ask", f"Who is {x}?"], tool="look") for x in names}
    answers = {f"{x}/question": {"name": x} for x in names}
    outcome = await Project(tmp_path).run(steps, answers=answers)
    assert [outcome.steps[x].result["data"]["said"][0]["content"]["name"] for x in names] == names


@pytest.mark.parametrize(("last", "code", "calls"), [(True, None, 3), (False, "TOOL_REFUSED", 2)])
async def test_a_call_that_is_refused_until_a_page_is_visited_asks_each_time(last, code, calls, tmp_path):
    page = {"mode": "url", "url": "https://shop.example/login", "message": "Sign in", "elicitationId": "1"}
    refusal = {"code": -32042, "message": "Not signed in", "data": {"elicitations": [page]}}
    project = Project(tmp_path)
    outcome = await project.run({"a": step(["note", "x"], ["refuse", refusal, "x", 2])}, True, last)
    assert (outcome.error and outcome.error.code, len(project.effects)) == (code, calls)
    assert [page["url"] in x for x in questions(outcome)] == [True, True]
