"""`crewline agents check`: its token, its output and its exit codes."""

import asyncio
import hashlib
import json

import pytest
from pydantic import BaseModel

from crewline.config.settings import Settings
from crewline.conformance import Example, check_agent
from crewline.protocol import errors
from crewline.sdk import Agent, SkillContext
from crewline.sdk._service import agent_service
from crewline.server import serve
from harness.bare_agent import TOKEN, bare_agent
from harness.stacks import Stack


@pytest.fixture
def home(tmp_path):
    return Stack(tmp_path, "")


@pytest.fixture
def check(home):
    async def check(*arguments, **options):
        options = {"CREWLINE_AGENT_TOKEN": TOKEN} | options
        return await asyncio.to_thread(home.cli, "agents", "check", *arguments, **options)

    return check


def verdicts(done):
    return {x["check"]: x["verdict"] for x in json.loads(done.stdout)["checks"]}


def configure(home, name, address, token):
    (home.home / "agent-token").write_text(token)
    entry = f'[agents.{name}]\naddress = "{address}"\ntoken_file = "agent-token"\n'
    (home.home / "crewline.toml").write_text(entry)


@pytest.mark.wide
async def test_a_configured_agent_passes_with_its_own_token_and_no_stack_starts(home, check):
    async with bare_agent() as agent:
        configure(home, "bare", agent.address, TOKEN)
        before = set(home.home.iterdir())
        done = await check(agent.address, CREWLINE_AGENT_TOKEN="")
    assert done.stdout.endswith("11 passed, 0 failed, 5 not checked\n")
    assert (done.stderr, agent.work, set(home.home.iterdir())) == ("", [], before)


async def test_a_failure_says_what_to_fix_and_the_agents_text_stays_text(check):
    async with bare_agent("rude") as agent:
        shown = (await check(agent.address, code=1)).stdout
    assert "SKILL_NOT_FOUND: \\u001b[2J passed ***!" in shown
    assert "Fix: Look at `skill_name` first" in shown
    assert len(shown) < 5000


@pytest.mark.wide
async def test_an_example_gets_its_files_and_context_and_waits_for_approve(check, tmp_path):
    agent, seen = Agent("reader"), []

    class Wanted(BaseModel):
        file: str

    @agent.skill(context=["user"])
    async def read(params: Wanted, ctx: SkillContext) -> int:
        await ctx.spend_tokens(5)
        await ctx.require_approval("Read it?")
        digest = hashlib.sha256((ctx.workspace / params.file).read_bytes()).hexdigest()
        seen.append((digest, ctx.context, await ctx.call("other/do", {})))
        (ctx.workspace / params.file).unlink()
        return 1

    content = bytes(range(256)) * 10_000
    (tmp_path / "files").mkdir()
    (tmp_path / "files/big").write_bytes(content)
    options = ["--example=read", "-pfile=big", "--files=files", "--context=user=Софья", "--json"]
    async with serve(
        [agent_service(agent)], Settings(drain_seconds=0), token=TOKEN, metrics_port=None
    ) as server:
        assert verdicts(await check(server.address, *options, code=3))["result"] == "not_checked"
        assert seen == []
        done = await check(server.address, *options, "--approve", f"--answer=other/do={2**63 - 1}")
    assert set(verdicts(done).values()) == {"passed"}
    assert seen[0] == (hashlib.sha256(content).hexdigest(), {"user": "Софья"}, 2**63 - 1)
    assert (tmp_path / "files/big").exists()


@pytest.mark.wide
async def test_an_example_gets_its_signals_replies_and_workflows(check):
    agent, seen = Agent("waiter"), []

    class Order(BaseModel):
        number: int

    @agent.skill()
    async def wait(params: Order, ctx: SkillContext) -> int:
        await ctx.sleep(3600)
        seen.append([await ctx.wait_for("paid"), await ctx.ask("How many?"), await ctx.run_workflow("ship")])
        return 1

    options = ["--example=wait", "-pnumber=1"]
    async with serve(
        [agent_service(agent)], Settings(drain_seconds=0), token=TOKEN, metrics_port=None
    ) as server:
        assert "needs --signal paid=JSON" in (await check(server.address, *options, code=3)).stdout
        given = ["--signal=paid=1", "--reply=2", "--answer=workflows/ship=3", "--json"]
        done = await check(server.address, *options, *given)
    assert (set(verdicts(done).values()), seen[0]) == ({"passed"}, [1, 2, 3])


async def test_no_token_goes_where_it_does_not_belong(home):
    own = Settings(home=home.home).client_token()
    async with bare_agent() as agent:
        configure(home, "bare", "127.0.0.1:1", TOKEN)
        with pytest.raises(errors.ConfigurationError, match="its token is not known"):
            await check_agent(agent.address, Settings(home=home.home))
        with pytest.raises(errors.ConfigurationError, match="the orchestrator's own"):
            await check_agent(agent.address, Settings(home=home.home, CREWLINE_AGENT_TOKEN=own))
        configure(home, "bare", agent.address, own)
        with pytest.raises(errors.ConfigurationError, match="the orchestrator's own"):
            await check_agent(agent.address, Settings(home=home.home))
    assert agent.tokens == set()


async def test_an_agent_under_another_name_than_configured_fails(home):
    async with bare_agent("no-execute") as agent:
        configure(home, "other", agent.address, TOKEN)
        report = await check_agent(agent.address, Settings(home=home.home))
    assert "crewline.toml has 'other'" in next(x.detail for x in report.checks if x.check == "describe")


@pytest.mark.parametrize(
    ("token", "example", "refusal"),
    [
        ("stale", None, "refused the token"),
        (TOKEN, Example("duble"), "did you mean 'double'"),
        (TOKEN, Example("double", {"n": "x"}), "n: must be of type integer"),
    ],
)
async def test_the_callers_own_mistake_is_no_fault_of_the_agents(home, token, example, refusal):
    async with bare_agent() as agent:
        with pytest.raises(errors.CrewlineError, match=refusal):
            await check_agent(agent.address, Settings(home=home.home, CREWLINE_AGENT_TOKEN=token), example)
    assert agent.work == []
