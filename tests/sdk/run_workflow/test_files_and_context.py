import pytest

from crewline.protocol.limits import CHUNK_BYTES
from crewline.sdk import Agent, SkillContext, SkillError
from crewline.sdk.testing import run_workflow

agent = Agent("desk")
LARGE = bytes(range(256)) * (CHUNK_BYTES // 100)
TIDY = """name: tidy
steps:
  tidy: {skill: desk/tidy, undo: {skill: post/undo, with: {n: "${{ steps.tidy.result }}"}}}
  read: {needs: [tidy], skill: desk/read}
  send: {needs: [read], skill: post/send}
output: ${{ steps.read.result }}
"""


@agent.skill(context=["user"])
def tidy(ctx: SkillContext) -> int:
    (ctx.workspace / "old/note").rename(ctx.workspace / "copy")
    (ctx.workspace / "old").rmdir()
    (ctx.workspace / "old").touch()
    ctx.update_context("by", ctx.context["user"])
    return 1


@agent.skill(context=["by"])
def read(ctx: SkillContext) -> str:
    return f"{ctx.context['by']}: {(ctx.workspace / 'copy').read_bytes() == LARGE}"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/note").write_bytes(LARGE)
    given = {"agents": [agent], "workspace": tmp_path, "context": {"user": "Ada"}}
    return lambda send: run_workflow(TIDY, calls={"post/send": send, "post/undo": None}, **given)


async def test_files_and_context_pass_from_step_to_step_and_changes_are_written_back(run, tmp_path):
    outcome = await run(None)
    assert (outcome.result, outcome.context_updates, outcome.undos) == ("Ada: True", {"by": "Ada"}, [])
    assert (
        outcome.files == {x.name: x.read_bytes() for x in tmp_path.iterdir()} == {"copy": LARGE, "old": b""}
    )


async def test_a_failure_undoes_steps_and_rolls_files_and_context_back(run, tmp_path):
    outcome = await run(SkillError("LOST", "gone"))
    assert (outcome.undos, outcome.context_updates) == ([("post/undo", {"n": 1})], {})
    assert (outcome.files, [x.name for x in tmp_path.iterdir()]) == ({"old/note": LARGE}, ["old"])
