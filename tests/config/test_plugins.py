"""Packages that add agents and workflows, and agents that are turned off."""

import pytest

from harness.stacks import PUPPETS

GREETER = """
from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext

agent = Agent("greeter")


class Person(BaseModel):
    name: str


@agent.skill()
async def greet(params: Person, ctx: SkillContext) -> str:
    return f"Hello, {params.name}"
"""


def install(site, name, agent="greeter", package=None):
    """Lay a plug-in out as an installer does."""
    folder, record = site / name, site / f"{name}-1.0.dist-info"
    (folder / "workflows").mkdir(parents=True)
    record.mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(f"[crewline.plugins]\n{name} = {package or name}\n")
    (folder / "__init__.py").touch()
    (folder / "greeter.py").write_text(GREETER)
    (folder / "crewline.toml").write_text(f'[agents.{agent}]\nmodule = "{name}.greeter:agent"\n')
    return folder


@pytest.mark.wide
def test_a_package_adds_an_agent_and_a_workflow(new_stack, no_crew, tmp_path):
    stack = new_stack(no_crew, PYTHONPATH=str(tmp_path / "site"))
    (tmp_path / "site").mkdir()
    assert stack.json("agents", "list") == {"agents": []}
    (install(tmp_path / "site", "acme") / "workflows/hello.yaml").write_text(
        "name: hello\nsteps: {greet: {skill: greeter/greet, with: {name: Ada}}}\noutput: ${{ steps.greet.result }}"
    )
    assert "Hello, Ada" in stack.cli("run", "hello").stdout
    assert [agent["name"] for agent in stack.json("agents", "list")["agents"]] == ["greeter"]


@pytest.mark.wide
def test_a_faulty_plugin_is_named(new_stack, tmp_path):
    stack = new_stack("")
    install(tmp_path / "clash", "acme", agent="tester")
    refusal = stack.cli("agents", "list", code=2, PYTHONPATH=str(tmp_path / "clash")).stderr
    assert "the plug-ins acme and crew both have an agent named tester" in refusal
    install(tmp_path / "broken", "acme", package="gone")
    refusal = stack.cli("agents", "list", code=2, PYTHONPATH=str(tmp_path / "broken")).stderr
    assert "the plug-in acme names 'gone', which is not an installed package" in refusal


@pytest.mark.wide
def test_whatever_needs_an_agent_that_is_turned_off_says_so(new_stack, no_crew, tmp_path):
    stack = new_stack(no_crew + PUPPETS.replace("[agents.b]", "[agents.b]\nenabled = false"))
    (tmp_path / "project").mkdir()
    for command in ("test", "fix"):
        assert "the agent tester is turned off" in stack.cli(command, tmp_path / "project", code=2).stderr
    assert [agent["name"] for agent in stack.json("agents", "list")["agents"]] == ["a", "solo"]
    errors = {
        workflow["name"]: workflow["error"] for workflow in stack.json("workflows", "list")["workflows"]
    }
    assert errors["fix"] == "it needs an agent that is turned off: recovery, tester"
    nested = stack.json("call", "a/do", "-p", 'script=[["call", "b/do", []]]', code=1)
    assert "the agent b is turned off" in nested["error"]["message"]
