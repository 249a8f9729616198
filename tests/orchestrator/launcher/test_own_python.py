"""Agents with a `python` of their own. tests/test_sdk_distribution.py has one with the light SDK alone."""

import os
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from crewline.config.configuration import load_agents
from crewline.config.settings import Settings
from crewline.orchestrator.launcher.pool import AgentProcesses
from crewline.protocol.errors import ConfigurationError
from harness.stacks import ROOT, without_the_crew

OWN_PACKAGES = sysconfig.get_path("purelib")
ENTRY = '[agents.own]\ndirectory = "billing"\nmodule = "shop.agent:agent"\npython = ".venv/bin/python"\n'
SOURCE = """
import os, sys
import typer
from pydantic import BaseModel
from crewline.sdk import Agent, SkillContext

agent = Agent("own", f"typer {typer.VERSION}")

class Nothing(BaseModel):
    pass

@agent.skill()
async def report(params: Nothing, ctx: SkillContext) -> dict:
    return {"typer": typer.VERSION, "prefix": sys.prefix, "folder": os.getcwd(), **os.environ}
"""


def make_project(home):
    """Returns its environment's folder of packages."""
    project = home / "billing"
    venv.create(project / ".venv", symlinks=True)
    (project / "shop").mkdir()
    (project / "shop/agent.py").write_text(SOURCE)
    return next(project.glob(".venv/lib/*/site-packages"))


def install_typer(packages, version):
    """Crewline needs a real one."""
    (packages / "typer.py").write_text(f"VERSION = {version!r}")
    for old in packages.glob("typer-*"):
        old.rmdir()
    (packages / f"typer-{version}.dist-info").mkdir()


async def test_it_has_its_own_environment_and_is_replaced_when_its_packages_change(new_stack):
    own_bin, others = Path(sys.executable).parent, os.environ["PATH"]
    activated = {
        "PATH": f"{own_bin}:{others}",
        "VIRTUAL_ENV": sys.prefix,
        "PYTHONPATH": f"{OWN_PACKAGES}:/mine",
    }
    stack = new_stack(ENTRY, **activated)
    packages, prefix = make_project(stack.home), stack.home / "billing/.venv"
    (packages / "sdk.pth").write_text(f"import site; site.addsitedir({OWN_PACKAGES!r}); print('a banner')")
    install_typer(packages, "1")
    async with stack.client() as client:
        seen = await client.call("own/report")
        assert (seen["typer"], seen["PYTHONPATH"], seen["folder"]) == ("1", "/mine", str(prefix.parent))
        assert seen["prefix"] == seen["VIRTUAL_ENV"] == str(prefix)
        assert seen["PATH"].startswith(f"{prefix}/bin:") and str(own_bin) not in seen["PATH"].split(":")

        install_typer(packages, "1.1")
        assert (await client.call("own/report"))["typer"] == "1.1"


@pytest.mark.wide
def test_its_stored_description_lasts_until_its_packages_change(new_stack):
    stack = new_stack(without_the_crew(ENTRY))
    packages = make_project(stack.home)
    (packages / "sdk.pth").write_text(f"import site; site.addsitedir({OWN_PACKAGES!r})")

    def listed():
        stack.cli("down")
        (agent,) = stack.json("agents", "list")["agents"]
        return agent["description"], bool(agent["address"])

    install_typer(packages, "1")
    assert [listed(), listed()] == [("typer 1", True), ("typer 1", False)]
    install_typer(packages, "1.1")
    assert listed() == ("typer 1.1", True)


async def refusal(home, entry=ENTRY):
    (home / "crewline.toml").write_text(entry)
    async with AgentProcesses(load_agents(home), Settings(home=home)) as processes:
        with pytest.raises(ConfigurationError) as caught:
            await processes.use("own").__aenter__()
    return f"{caught.value.message}\n{caught.value.suggested_fix}"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "has no crewline-sdk"),
        ({"transport/spawning.py": ""}, "does not fit this Crewline"),
        ({"transport/spawning.py": "PROTOCOL = 0", "sdk/launched.py": ""}, "does not fit this Crewline"),
        (
            {"transport/spawning.py": "PROTOCOL = 1", "sdk/launched.py": "import grpc"},
            "cannot import crewline-sdk (ModuleNotFoundError: No module named 'grpc')",
        ),
    ],
)
async def test_an_environment_with_no_fitting_sdk_says_how_to_install_one(tmp_path, files, words):
    packages = make_project(tmp_path)
    for name, text in files.items():
        (packages / "crewline" / name).parent.mkdir(parents=True, exist_ok=True)
        (packages / "crewline" / name).write_text(text)
    text = await refusal(tmp_path)
    assert words in text and f"uv pip install --python {tmp_path}/billing/.venv/bin/python" in text
    assert text.endswith(f" {ROOT}/clients/python")


async def test_its_environment_is_found_from_a_home_that_is_a_link(tmp_path):
    (make_project(tmp_path) / "crewline").mkdir()
    for folder in ("home", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "elsewhere/link").symlink_to(tmp_path / "home")
    text = await refusal(tmp_path / "elsewhere/link", ENTRY.replace('"billing"', '"../billing"'))
    assert f"{tmp_path}/billing/.venv/bin/python has a version" in text


async def test_a_missing_interpreter_is_named(tmp_path):
    assert "billing, is not a folder" in await refusal(tmp_path)
    python = tmp_path / "billing/.venv/bin/python"
    python.parent.mkdir(parents=True)
    assert f"{python} does not exist" in await refusal(tmp_path)
    python.symlink_to("/uninstalled/python")
    assert "is a link to /uninstalled/python, which is gone" in await refusal(tmp_path)
    python.unlink()
    python.symlink_to("/bin/sh")
    assert "did not run Python code" in await refusal(tmp_path)
