import asyncio

import pytest
from pydantic import BaseModel

from crewline.protocol import errors
from crewline.sdk import Agent, SkillContext, SkillError, sandbox
from crewline.sdk.testing import run_skill

agent = Agent("author")


class Text(BaseModel):
    text: str = ""


@agent.skill(context=["user"])
async def busy(params: Text, ctx: SkillContext) -> Text:
    await ctx.partial({"n": ctx.last_checkpoint})
    await ctx.log(f"attempt {ctx.attempt} for {ctx.context}")
    await ctx.checkpoint("half")
    await ctx.require_approval("Go?")
    note = ctx.workspace / "note"
    note.write_text(note.read_text().swapcase())
    ctx.report_gap("not everything")
    ctx.update_context("seen", True)
    return Text(text=await ctx.call("other/upper", params))


@agent.skill()
async def wrong(params: Text, ctx: SkillContext) -> Text:
    return {"text": 3}


@agent.skill()
async def grouped(params: Text, ctx: SkillContext) -> None:
    async with asyncio.TaskGroup() as group:
        group.create_task(ctx.call("other/upper"))


@agent.skill()
async def tool(params: Text, ctx: SkillContext) -> str:
    return (await ctx.run(["echo", params.text])).stdout


@agent.skill()
async def tidy(params: Text, ctx: SkillContext) -> None:
    try:
        await ctx.require_approval("Go?")
    finally:
        await asyncio.sleep(0.05)


async def test_run_skill_leaves_no_call_running_for_the_end_of_the_loop_to_cancel():
    before = asyncio.all_tasks()
    with pytest.raises(errors.ApprovalRejected):
        await run_skill(agent, "tidy", approve=False)
    assert asyncio.all_tasks() == before


async def test_run_skill_shows_all_that_a_skill_did(tmp_path):
    (tmp_path / "note").write_text("abc")
    options = {"workspace": tmp_path, "context": {"user": "u", "other": 1}, "checkpoint": 7, "attempt": 2}
    outcome = await run_skill(
        agent, "busy", {"text": "x"}, calls={"other/upper": lambda x: x["text"].upper()}, **options
    )
    assert vars(outcome) == {
        "result": {"text": "X"},
        "gaps": ["not everything"],
        "context_updates": {"seen": True},
        "progress": [],
        "partial_results": [{"n": 7}],
        "texts": [],
        "logs": ["attempt 2 for {'user': 'u'}"],
        "checkpoints": ["half"],
        "named_checkpoints": {},
        "calls": [("other/upper", {"text": "x"})],
        "approvals": ["Go?"],
        "waits": [],
        "tokens_used": 0,
    }
    with pytest.raises(errors.SkillNotFound, match="add it to `calls`"):
        await run_skill(agent, "busy", **options)
    assert (tmp_path / "note").read_text() == "ABC"


@pytest.mark.parametrize(
    ("skill", "options", "error"),
    [
        ("bussy", {}, errors.SkillNotFound),
        ("busy", {}, errors.ContextNotFound),
        ("busy", {"context": {"user": 1}, "approve": False}, errors.ApprovalRejected),
        ("wrong", {}, errors.ResultInvalid),
        ("wrong", {"parameters": {"txet": ""}}, errors.ParameterInvalid),
        ("grouped", {"calls": {"other/upper": errors.SkillTimeout("late")}}, errors.SkillTimeout),
    ],
)
async def test_each_way_to_fail_has_its_own_class(skill, options, error):
    with pytest.raises(SkillError) as caught:
        await run_skill(agent, skill, **options)
    assert type(caught.value) is error


async def test_a_tool_needs_an_approval_only_where_nothing_confines_it(monkeypatch):
    monkeypatch.setattr(sandbox, "confinement", lambda: "landlock")
    outcome = await run_skill(agent, "tool", {"text": "$HOME"})
    assert (outcome.result, outcome.approvals) == ("$HOME\n", [])
    monkeypatch.setattr(sandbox, "confinement", lambda: None)
    with pytest.raises(errors.ApprovalRejected, match="cannot confine echo"):
        await run_skill(agent, "tool", approve=False)


def test_a_name_is_one_skills():
    with pytest.raises(ValueError, match="already has"):
        agent.skill()(wrong)
