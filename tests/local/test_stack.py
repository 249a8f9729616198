import asyncio
import json
import signal

import pytest

from crewline import local
from crewline.client import Job, errors
from crewline.config.configuration import load_agents
from crewline.config.settings import Settings
from crewline.transport.discovery import fingerprint
from harness.stacks import PUPPETS, eventually, free_port, is_gone, waiting

AGENT = """
from pydantic import BaseModel
from crewline.sdk import Agent, SkillContext
print("an agent may print")
agent = Agent("mine")
class Nothing(BaseModel): pass
@agent.skill()
async def word(params: Nothing, ctx: SkillContext) -> str:
    import words
    return words.WORD + "{}"
"""


@pytest.mark.wide
async def test_commands_at_once_share_one_stack_that_leaves_with_its_agents_when_idle(new_stack):
    stack = new_stack(PUPPETS, CREWLINE_IDLE_SECONDS="1.5")
    assert stack.json("status", code=4)["running"] is False
    stack.folder.joinpath("wait.json").write_text('{"script": [["wait", "gate"]]}')
    runs = await asyncio.gather(
        *(
            asyncio.to_thread(stack.json, "call", "a/do", "--params", "wait.json", "--detach")
            for _ in range(3)
        )
    )
    agents = {(await stack.reached(run["run_id"], "gate"))["pid"] for run in runs}
    await asyncio.sleep(2.5)
    status = stack.json("status")
    assert stack.agent_pids() == agents and len(agents) == 1
    assert status["address"].startswith("127.0.0.1:") and status["metrics_url"].startswith(
        "http://127.0.0.1:"
    )
    stack.open("gate")
    await eventually(lambda: all(map(is_gone, [status["pid"], *agents])))
    assert [run["state"] for run in stack.json("runs", "list")["runs"]] == ["COMPLETED"] * 3


async def test_an_edit_to_an_agent_or_its_neighbour_is_served_at_once(new_stack):
    stack = new_stack('[agents.mine]\nmodule = "mine.py:agent"\n')
    code, words = stack.home / "mine.py", stack.home / "words.py"
    code.write_text(AGENT.format("!"))
    words.write_text("WORD = 'one'")
    async with stack.client() as client:
        assert await client.call("mine/word") == "one!"
        code.write_text(AGENT.format("?"))
        assert await client.call("mine/word") == "one?"
        words.write_text("WORD = 'two'")
        assert await client.call("mine/word") == "two?"
        code.write_text("\nimport missing_library")
        with pytest.raises(
            errors.ConfigurationError, match=r"No module named 'missing_library' \(.*mine.py:2\)"
        ):
            await client.call("mine/word")


@pytest.mark.wide
async def test_new_settings_replace_an_idle_stack_and_are_announced_by_a_busy_one(new_stack):
    stack = new_stack(PUPPETS, CREWLINE_TOKEN="only for the orchestrator")
    async with stack.client() as client:
        assert "CREWLINE_TOKEN" not in await client.call("a/do", {"script": [["environment"]]})
        sleeper = await client.start(stack.job({"nap": {"sleep": "30d"}}))
        await waiting(client, sleeper.run_id, "timer")
        first = stack.info["pid"]
        (stack.home / "crewline.toml").write_text(PUPPETS + "\n# edited")
        assert stack.json("status")["out_of_date"] is True
        assert stack.cli("runs", "list").stderr == ""
        assert is_gone(first)
        await client.start(Job("a/do", {"script": [["wait", "gate"]]}))
        second = stack.info["pid"]
        assert "other settings, and is busy" in stack.cli("runs", "list", CREWLINE_DRAIN_SECONDS="1").stderr
        assert stack.info["pid"] == second


def test_a_stack_is_stale_when_a_variable_of_an_agents_provider_changes(tmp_path, monkeypatch):
    file, settings = tmp_path / "crewline.toml", Settings(home=tmp_path)
    file.write_text('[agents.x]\nmodule = "x.py:agent"\nmodel = "bedrock:nova"\n')
    info = local.StackInfo(1, "", "", True, False, fingerprint(settings))
    monkeypatch.setenv("OLLAMA_BASE_URL", "of a provider that no agent uses")
    assert not local.is_stale(info, settings)
    with monkeypatch.context() as patch:
        patch.setenv("AWS_REGION", "another")
        assert local.is_stale(info, settings)
    file.write_text(file.read_text().replace("bedrock", "ollama"))
    assert local.is_stale(info, settings)


async def test_a_command_waits_while_another_starts_or_stops_the_stack(stack):
    stack.cli("runs", "list")
    settings = Settings.load()
    async with local.start_lock(settings):
        finding = asyncio.create_task(local.ensure_stack(settings))
        await asyncio.sleep(0)
        assert not finding.done()
    assert (await finding).pid == stack.info["pid"]


@pytest.mark.wide
async def test_up_stays_in_the_foreground_and_a_watcher_of_a_lost_remote_exits_4(new_stack):
    stack, port = new_stack(), free_port()
    with stack.command("up", "--port", port) as up:
        assert f"127.0.0.1:{port}" in up.stdout.readline()
        assert stack.json("status")["pid"] == up.pid
        assert "already running" in stack.cli("up", code=2).stderr
        remote = {"CREWLINE_ADDRESS": f"127.0.0.1:{port}"}
        assert stack.json("call", "a/do", "-p", "value=1", **remote)["result"] == 1
        assert (
            stack.json("runs", "list", code=2, CREWLINE_TOKEN="wrong", **remote)["error"]["code"]
            == "UNAUTHENTICATED"
        )
        up.send_signal(signal.SIGINT)
        assert up.wait() == 0
        assert all(json.loads(line)["level"] == "info" for line in up.stderr)
    assert stack.json("runs", "list", code=4, **remote)["error"]["code"] == "UNREACHABLE"
    assert stack.json("down") == {"stopped": False}


@pytest.mark.wide
def test_nothing_is_read_from_the_folder_being_worked_on(new_stack):
    stack = new_stack("")
    (stack.folder / "crewline.toml").write_text("not even TOML")
    (stack.folder / "grpc.py").write_text("raise SystemExit('imported')")
    assert "create" in stack.cli("workflows", "list").stdout
    assert stack.json("down") == {"stopped": True}
    (stack.home / "crewline.toml").write_text("not even TOML")
    assert "crewline.toml: Expected '='" in stack.cli("runs", "list", code=2).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            '[agents.x]\nmodule = "x.py:agent"\nmay_cal = []',
            "agents.x.may_cal: unknown key; did you mean 'may_call'?",
        ),
        ('[agents.x]\nmodule = "x.py"', '"greeter.py:agent"'),
        ('[agents.x]\naddress = "http://x"', "write host:port"),
        ("[agents.x]\nmay_call = []", "give one of `module`, `address`"),
        ('[agent.x]\nmodule = "x.py:agent"', "did you mean 'agents'?"),
    ],
)
def test_a_fault_in_the_configuration_is_named(tmp_path, text, words):
    (tmp_path / "crewline.toml").write_text(text)
    with pytest.raises(errors.ConfigurationError) as caught:
        load_agents(tmp_path)
    assert words in caught.value.message


def test_a_configuration_saved_on_windows_can_tune_or_move_a_built_in_agent(tmp_path):
    text = '[agents.tester]\r\nconcurrency = 2\r\n[agents.designer]\r\naddress = "host:1"\r\n'
    (tmp_path / "crewline.toml").write_text(text, "utf-8-sig")
    agents = load_agents(tmp_path)
    assert (agents["tester"].concurrency, agents["tester"].module) == (2, "crewline.agents.tester:agent")
    assert (agents["designer"].address, agents["designer"].module) == ("host:1", "")
