"""Agents with a `command`."""

import asyncio
import json
import os
import signal
import sys
import urllib.request
from contextlib import asynccontextmanager

import psutil
import pytest

from crewline.client import Job
from crewline.config.configuration import load_agents
from crewline.config.settings import Settings
from crewline.orchestrator.launcher.pool import AgentProcesses
from crewline.protocol.errors import ConfigurationError
from crewline.transport import spawning
from harness.stacks import ROOT, eventually, is_gone, without_the_crew

SOURCE = (ROOT / "tests/harness/command_agent.py").read_text()
AGENT = [sys.executable, "agent.py"]


def configuration(command):
    return f"[agents.own]\ncommand = {json.dumps(command)}\n"


def through_shell(script):
    """`@` stands for the agent."""
    return ["sh", "-c", script.replace("@", " ".join(AGENT))]


@asynccontextmanager
async def launcher(home, command, source=SOURCE):
    """With no orchestrator and no store."""
    (home / "crewline.toml").write_text(configuration(command))
    (home / "agent.py").write_text(source)
    async with AgentProcesses(load_agents(home), Settings(home=home)) as processes:
        yield processes


async def used(processes):
    async with processes.use("own") as process:
        return process


def stack_with(new_stack, command, **variables):
    stack = new_stack(without_the_crew(configuration(command)), **variables)
    (stack.home / "agent.py").write_text(SOURCE)
    return stack


@pytest.mark.wide
async def test_it_is_started_logged_replaced_and_never_orphaned(new_stack, monkeypatch):
    stack = stack_with(new_stack, through_shell("@; echo over"), SHOP_PASSWORD="swordfish-42")
    log = stack.home / "logs/agent-own.log"
    async with stack.client() as client:
        first = await client.call("own/report")
        assert await client.call("own/report") == first
        await eventually(lambda: log.exists() and "token *** password ***\n" in log.read_text())
        with urllib.request.urlopen(stack.info["metrics_url"]) as page:
            assert 'crewline_process_up{service="own"} 1' in page.read().decode()

        os.kill(first["pid"], signal.SIGKILL)
        second = await client.call("own/report")
        assert second["pid"] != first["pid"]

        (stack.home / "agent.py").write_text(SOURCE.replace('"report"', '"tell"'))
        assert (await client.call("own/tell"))["pid"] != second["pid"]
        await eventually(lambda: is_gone(second["pid"]))

        monkeypatch.setenv("SHOP", "berlin")
        assert (await client.call("own/tell"))["shop"] == "berlin"
    family = psutil.Process(stack.info["pid"]).children(recursive=True)
    stack.kill()
    await eventually(lambda: all(is_gone(x.pid) for x in family))


@pytest.mark.wide
@pytest.mark.parametrize("end", ["kill the stack", "kill the agent", "stop the stack"])
async def test_a_child_that_ignores_sigterm_is_not_left_behind(new_stack, end):
    stack = stack_with(new_stack, AGENT)
    report = stack.json("call", "own/report", "-p", "child=true")["result"]
    assert not is_gone(report["child"])
    if end == "kill the agent":
        os.kill(report["pid"], signal.SIGKILL)
    else:
        stack.kill(signal.SIGKILL if end == "kill the stack" else signal.SIGTERM)
    await eventually(lambda: is_gone(report["pid"]) and is_gone(report["child"]))


@pytest.mark.wide
async def test_a_death_in_mid_work_is_named_and_a_server_that_dies_under_its_script_is_replaced(new_stack):
    stack = stack_with(new_stack, AGENT)
    async with stack.client() as client:
        step = {"skill": "own/report", "with": {"die": True}, "retry": {"attempts": 1}}
        assert "exited with status 7" in (await client.run(stack.job({"one": step}))).error.message

    stack = stack_with(new_stack, through_shell("@; sleep 100"))
    async with stack.client() as client:
        pid = (await client.call("own/report"))["pid"]
        script = psutil.Process(pid).ppid()
        os.kill(pid, signal.SIGKILL)
        assert (await client.run(Job("own/report"))).result["pid"] != pid
        await eventually(lambda: is_gone(script))


@pytest.mark.wide
def test_it_is_listed_as_it_is_now_and_can_be_served_alone(new_stack):
    stack = stack_with(new_stack, AGENT)
    (stack.home / "agent.py").write_text(SOURCE.replace('"report"', 'open("skill.txt").read()'))
    for name in ("one", "two"):
        (stack.home / "skill.txt").write_text(name)
        assert f"own/{name}(" in stack.cli("agents", "list").stdout
        stack.cli("down")

    with stack.command("serve", "agent", "own") as served:
        port = int(served.stdout.readline().rpartition(":")[2])
        process = psutil.Process(served.pid)
        asyncio.run(eventually(lambda: port in [x.laddr.port for x in process.net_connections()]))
        assert process.cmdline() == AGENT


@pytest.mark.parametrize(
    ("command", "message", "fix"),
    [
        (["./billing"], "billing does not exist", "Build or install it"),
        (["agent.py"], "agent.py is not on PATH", '"./agent.py"'),
        (["node agent.js"], "is not on PATH", "each word"),
        (["./agent.py"], "is not executable", "chmod +x"),
        (["./saved-on-windows"], "the interpreter that its first line names", ""),
        (["./no-first-line"], "no #! line", ""),
        (
            through_shell("echo no database >&2; yes '  at frame' | head -99; exit 3"),
            "exited with status 3 before it was ready",
            "no database",
        ),
        (through_shell("true"), "exited with status 0", "stay in the foreground"),
        (through_shell("CREWLINE_AGENT_TOKEN=other @"), "refused the token", ""),
    ],
)
async def test_a_command_that_cannot_serve_says_why(tmp_path, command, message, fix):
    for name, text in (("saved-on-windows", b"#!/bin/sh\r\n"), ("no-first-line", b"echo\n")):
        (tmp_path / name).write_bytes(text)
        (tmp_path / name).chmod(0o755)
    async with launcher(tmp_path, command) as processes:
        with pytest.raises(ConfigurationError) as caught:
            await used(processes)
    assert message in caught.value.message and fix in caught.value.suggested_fix


async def test_a_command_that_never_listens_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(spawning, "START_SECONDS", 0.2)
    before = set(psutil.Process().children())
    async with launcher(tmp_path, ["sleep", "100"]) as processes:
        with pytest.raises(ConfigurationError, match=r"did not listen at 127.0.0.1:\d+ within") as caught:
            await used(processes)
    assert "CREWLINE_AGENT_ADDRESS" in caught.value.suggested_fix
    assert set(psutil.Process().children()) <= before


@pytest.mark.wide
async def test_an_edit_during_the_start_counts_but_what_every_start_builds_does_not(tmp_path):
    async with launcher(tmp_path, through_shell("echo $$ > built.js; @")) as processes:
        first, second, third = [await used(processes) for _ in range(3)]
        assert first is not second and second is third
        processes.stop_idle(0)
        await eventually(lambda: third.ended)
