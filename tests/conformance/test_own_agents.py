"""The built-in agents and the Python examples pass."""

import asyncio
import tomllib
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
import trustme

from crewline.config.configuration import plugin_agents
from crewline.config.settings import Settings
from crewline.conformance import Example, Verdict, check_agent
from crewline.sdk._service import agent_service
from crewline.sdk.hosting import load_agent
from crewline.server import serve
from harness.certificates import Volume, issue, trusting
from harness.stacks import ROOT

NEED_AN_EXAMPLE = ["result", "bad-parameters", "eof", "cancel", "deadline", "stop"]


def examples():
    for file in sorted((ROOT / "examples").glob("**/crewline.toml")):
        for name, entry in tomllib.loads(file.read_text())["agents"].items():
            if "module" in entry:
                yield name, str(file.parent / entry["module"])


def greeter():
    return load_agent("greeter", f"{ROOT}/examples/greeter.py:agent")


@asynccontextmanager
async def serving(agent, **settings):
    own = Settings(drain_seconds=0, **settings)
    async with serve([agent_service(agent)], own, token="agent-token", metrics_port=None) as server:
        yield server.address


@pytest.fixture
def settings(tmp_path, monkeypatch):
    # Loading an example adds its folder.
    monkeypatch.syspath_prepend(tmp_path)
    return Settings(home=tmp_path, CREWLINE_AGENT_TOKEN="agent-token")


@pytest.mark.wide
async def test_every_built_in_and_example_agent_passes_with_no_skill_run(settings, monkeypatch):
    # All at once, their 16 MiB probes could outlast the time that each is given.
    started, few = [], asyncio.Semaphore(4)

    async def spy(*arguments, **options):
        started.append(arguments)

    async def check(agent, example=None):
        async with few, serving(agent) as address:
            return await check_agent(address, settings, example)

    agents = [
        load_agent(name, module)
        for name, module in (*((name, x.module) for name, x in plugin_agents().items()), *examples())
    ]
    for agent in agents:
        for name, skill in agent.skills.items():
            monkeypatch.setitem(agent.skills, name, replace(skill, function=spy))
    reports = await asyncio.gather(*map(check, agents))
    assert len(plugin_agents()) == 11 < len(reports)
    for report in reports:
        assert (report.named(Verdict.FAILED), report.named(Verdict.NOT_CHECKED)) == ([], NEED_AN_EXAMPLE), (
            report
        )
    assert started == []
    # The spy does see a skill that runs.
    await check(next(x for x in agents if x.name == "greeter"), Example("greet", {"name": "Ada"}))
    assert started


async def test_the_sdk_passes_every_check_with_an_example(settings):
    example = Example(
        "greeter/greet", text_parameters={"name": "7"}, answers={"directory/find": {"title": "Dr"}}
    )
    async with serving(greeter()) as address:
        report = await check_agent(address, settings, example)
    assert {finding.verdict for finding in report.checks} == {Verdict.PASSED}, report


@pytest.mark.wide
async def test_mutual_tls_is_set_as_for_any_link(settings, tmp_path):
    authority = trustme.CA()
    volume = Volume(tmp_path, issue(authority) | trusting(authority))
    async with serving(greeter(), **volume.settings(mutual=True)) as address:
        plain = await check_agent(address, settings)
        secure = await check_agent(address, settings.model_copy(update=volume.settings()))
    assert plain.named(Verdict.FAILED) == ["connection"]
    assert "CREWLINE_TLS_CA" in plain.checks[0].detail
    assert (secure.named(Verdict.FAILED), secure.named(Verdict.NOT_CHECKED)) == ([], NEED_AN_EXAMPLE)
