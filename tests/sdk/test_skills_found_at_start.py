from contextlib import asynccontextmanager
from typing import Any

from pydantic import RootModel

from crewline.sdk import Agent, SkillContext
from crewline.sdk.testing import run_skill, run_workflow

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def agent_that_notes(events):
    @asynccontextmanager
    async def lifespan(agent):
        async def echo(params: RootModel[dict[str, Any]], ctx: SkillContext):
            events.append(sorted(x.name for x in ctx.workspace.iterdir()))
            (ctx.workspace / "new.txt").write_text("new")
            return params.root

        agent.skill(input_schema=SCHEMA, files="new")(echo)
        events.append("entered")
        yield
        events.append("left")

    return Agent("late", lifespan=lifespan)


async def test_a_skill_declared_in_the_lifespan_takes_raw_parameters_and_only_adds_files(tmp_path):
    (tmp_path / "old.txt").write_text("old")
    events, given = [], {"n": 1, "other": None}
    outcome = await run_skill(agent_that_notes(events), "echo", given, workspace=tmp_path)
    assert outcome.result == given
    assert events == ["entered", [], "left"]
    assert sorted(x.name for x in tmp_path.iterdir()) == ["new.txt", "old.txt"]


async def test_a_given_schema_is_checked(tmp_path):
    workflow = 'name: w\nsteps:\n  a: {skill: late/echo, with: {n: "${{ to_string(`1`) }}"}}'
    outcome = await run_workflow(workflow, home=tmp_path, agents=[agent_that_notes([])])
    assert "n: must be of type integer" in outcome.error.message
