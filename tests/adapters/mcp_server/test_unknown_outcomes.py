import pytest

from harness.mcp_servers import NEW, OLD, Project, questions, step

DIES_ONCE = (["note", "pay"], ["die", "pay", 1])
EAGER = {"on": ["SKILL_TIMEOUT", "OUTCOME_UNKNOWN", "TOOL_FAILED"], "attempts": 3, "delay": "1s"}


@pytest.mark.parametrize(("tool", "keys"), [("look", ""), ("put", ""), ("do", 'safe_to_repeat = ["t/d*"]')])
async def test_a_tool_that_is_safe_to_repeat_is_called_again_on_a_new_server(tool, keys, tmp_path):
    project = Project(tmp_path, keys=keys)
    outcome = await project.run({"a": step(*DIES_ONCE, tool=tool)})
    assert (outcome.error, questions(outcome), project.effects) == (None, [], ["pay", "pay"])


async def test_hints_can_be_distrusted(tmp_path):
    project = Project(tmp_path, keys="trust_hints = false")
    outcome = await project.run({"a": step(*DIES_ONCE, tool="look")}, "fail")
    assert (outcome.error.code, project.effects) == ("OUTCOME_UNKNOWN", ["pay"])
    assert "the server exited with code 3" in questions(outcome)[0]


async def test_each_repeat_needs_an_answer_of_its_own(tmp_path):
    project = Project(tmp_path, NEW)
    outcome = await project.run({"a": step(["note", "pay"], ["die", "pay", 2])}, "repeat", "repeat")
    assert (outcome.error, len(questions(outcome)), project.effects) == (None, 2, ["pay"] * 3)


async def test_a_retry_does_not_repeat_what_a_person_let_fail(tmp_path):
    project = Project(tmp_path)
    outcome = await project.run({"a": step(*DIES_ONCE, tool="add", retry=EAGER)}, "fail", "done", {"sum": 7})
    assert (outcome.steps["a"].result, project.effects) == ({"sum": 7}, ["pay"])
    assert "A person said" in outcome.gaps[0]


async def test_a_retry_repeats_a_call_that_is_known_to_have_failed(tmp_path):
    project = Project(tmp_path)
    outcome = await project.run({"a": step(["note", "pay"], ["fail", "pay", 9], retry=EAGER)})
    assert (outcome.error.code, outcome.error.message, project.effects) == (
        "TOOL_FAILED",
        "out of stock",
        ["pay"] * 3,
    )


@pytest.mark.wide
async def test_an_answer_from_before_a_failure_allows_no_later_repeat(tmp_path):
    project = Project(tmp_path)
    script = (*DIES_ONCE, ["fail", "pay", 2], ["die", "pay", 3])
    outcome = await project.run({"a": step(*script, retry=EAGER)}, "repeat", "done")
    assert (outcome.error, len(questions(outcome)), project.effects) == (None, 2, ["pay"] * 3)


@pytest.mark.wide
async def test_a_time_out_cancels_the_call_and_goes_to_a_person(tmp_path):
    project = Project(tmp_path)
    outcome = await project.run(
        {"a": step(["note", "pay"], ["wait", "never"], timeout="6s", retry=EAGER)}, "done"
    )
    assert (outcome.error, project.effects) == (None, ["pay", "cancelled"])
    assert "within the step's timeout" in questions(outcome)[0]


@pytest.mark.wide
@pytest.mark.parametrize(
    "damage", [["print", 'x{"jsonrpc": "2.0", "result": {}}'], ["return", {"content": 7}]]
)
async def test_an_answer_that_cannot_be_read_goes_to_a_person(damage, tmp_path):
    outcome = await Project(tmp_path).run({"a": step(damage)}, "fail")
    assert outcome.error.code == "OUTCOME_UNKNOWN" and "not valid" in outcome.error.message


@pytest.mark.wide
async def test_an_undo_is_not_repeated_either(tmp_path):
    project = Project(tmp_path)
    steps = {"a": step(undo=step(*DIES_ONCE)), "b": step(["note", "b"], ["fail", "b", 1], needs=["a"])}
    outcome = await project.run(steps, answers={"a:undo/question": "done"})
    assert (outcome.error.code, len(questions(outcome)), project.effects) == ("TOOL_FAILED", 1, ["b", "pay"])


@pytest.mark.wide
async def test_rounds_and_items_are_calls_of_their_own(tmp_path):
    project = Project(tmp_path, OLD)
    steps = {
        "a": step(["note", "x"], repeat={"until": "${{ `false` }}", "max": 3}, needs=["b"]),
        "b": step(["note", "x"], for_each=[1, 2]),
    }
    outcome = await project.run(steps)
    assert (outcome.error.code, project.effects) == ("REPEAT_EXHAUSTED", ["x"] * 5)
