"""An agent that has been described is not started to be described again, unless its skills may have changed."""

import pytest

AGENT = """
import os
from pathlib import Path

from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext
from library import NAME

HERE = Path(__file__).parent
with (HERE / "starts").open("a") as starts:
    starts.write("x")

agent = Agent("own")


class Nothing(BaseModel):
    pass


async def skill(params: Nothing, ctx: SkillContext) -> str:
    return "done"


names = ["source", NAME, (HERE / "name.txt").read_text(), os.environ.get("OWN_SKILL", "variable")]
for name in [*names, *(file.name for file in (HERE / "more").iterdir()), os.environ["CREWLINE_MODEL"][-4:] or "off"]:
    agent.skill(name)(skill)
"""


@pytest.fixture
def own(new_stack, no_crew):
    stack = new_stack(f'{no_crew}\n[agents.own]\nmodule = "own.py:agent"\n')
    (stack.home / "more").mkdir()
    for name, text in {
        "own.py": AGENT,
        "library.py": "NAME = 'import'",
        "name.txt": "data",
        "starts": "",
    }.items():
        (stack.home / name).write_text(text)
    return stack


def skills(stack, **environment):
    """As a new stack lists them."""
    stack.cli("down")
    (agent,) = stack.json("agents", "list", **environment)["agents"]
    return {skill["name"] for skill in agent["skills"]}


def starts(stack):
    return len((stack.home / "starts").read_text())


@pytest.mark.wide
def test_listing_matching_and_planning_start_no_agent_that_was_described(own):
    (own.home / "workflows").mkdir()
    (own.home / "workflows/plan.yaml").write_text("name: plan\nsteps: {one: {skill: own/source}}")
    assert skills(own) == skills(own) == {"source", "import", "data", "variable", "off"}
    own.cli("run", "plan", "--dry-run")
    assert "Plan: own/data" in own.cli("ask", "own data", code=5).stderr
    assert starts(own) == 1
    assert own.json("run", "plan")["state"] == "COMPLETED"
    assert starts(own) == 2


@pytest.mark.wide
def test_a_change_to_what_the_agent_loaded_is_seen(own):
    def edit(name, old, new):
        (own.home / name).write_text((own.home / name).read_text().replace(old, new))

    skills(own)
    edit("name.txt", "data", "new-data")
    assert "new-data" in skills(own)
    edit("library.py", "import", "new-import")
    assert "new-import" in skills(own)
    assert "new-variable" in skills(own, OWN_SKILL="new-variable")
    assert "variable" in skills(own)
    assert starts(own) == 4


@pytest.mark.wide
def test_a_change_to_its_source_folders_or_model_is_seen(own):
    skills(own)
    (own.home / "own.py").write_text(AGENT.replace('"source"', '"new-source"'))
    assert "new-source" in skills(own)
    (own.home / "more/added").touch()
    assert "added" in skills(own)
    with (own.home / "crewline.toml").open("a") as configuration:
        configuration.write('model = "openai:tiny"\n')
    assert "tiny" in skills(own)


@pytest.mark.wide
def test_only_the_declared_variables_count_and_a_damaged_record_is_replaced(own):
    with (own.home / "crewline.toml").open("a") as configuration:
        configuration.write('skills_depend_on = ["OWN_*"]\n')
    before = skills(own)
    assert skills(own, UNRELATED="1") == before
    assert starts(own) == 1
    (record,) = (own.home / "descriptions/own").iterdir()
    record.write_text(record.read_text()[:100])
    assert skills(own) == skills(own) == before
    assert starts(own) == 2
