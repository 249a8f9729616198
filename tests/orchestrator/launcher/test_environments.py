"""A skill on a local stack runs with the variables of the command that started its run."""

import asyncio
import json
import os
import time
from datetime import timedelta

import pytest

from crewline.client import Client, Job
from harness.stacks import eventually, free_port, history, step

SHOW = ["environment"]
KEY = "made-up-0123456789"


def seen(run):
    return {name: value for name, value in run.result.items() if name.startswith("SHOP_")}


async def started(client, monkeypatch, job, **variables):
    """Run a job as a shell with these variables would."""
    with monkeypatch.context() as shell:
        for name, value in variables.items():
            shell.setenv(name, value)
        return await client.run(job)


def test_each_command_has_its_own_variables_whichever_started_the_stack(new_stack):
    stack = new_stack()

    def profile(**shell):
        done = stack.cli("call", "a/do", "-p", f"script={json.dumps([SHOW])}", "--json", **shell)
        assert "warning" not in done.stderr.lower()
        return json.loads(done.stdout)["result"].get("AWS_PROFILE")

    assert profile(AWS_PROFILE="production") == "production"
    assert profile(AWS_PROFILE="staging", LARGE="x" * 100_000) == "staging"
    assert profile() is None


async def test_runs_side_by_side_keep_their_variables_in_nested_calls_and_undos(new_stack, monkeypatch):
    stack = new_stack()
    async with stack.client() as client:
        runs = []
        for profile in ("production", "staging"):
            monkeypatch.setenv("SHOP_PROFILE", profile)
            first = step(["wait", "gate"], ["call", "b/do", [SHOW]], undo=step(SHOW))
            job = stack.job({"first": first, "last": step(["fail"], needs=["first"])})
            runs.append((await client.start(job)).run_id)
        stack.open("gate")
        for run_id, profile in zip(runs, ("production", "staging"), strict=True):
            run = await client.wait(run_id)
            assert [seen(run.step(x)) for x in ("first", "first:undo")] == [{"SHOP_PROFILE": profile}] * 2


async def test_another_terminal_shares_the_agents_process(new_stack, monkeypatch):
    stack = new_stack()
    async with stack.client() as client:
        for number in "12":
            noise = dict.fromkeys(
                ("OLDPWD", "TMUX_PANE", "ITERM_SESSION_ID", "WEZTERM_PANE", "SHLVL"), number
            )
            await started(client, monkeypatch, Job("a/do", {"script": [["note", "x"]]}), **noise)
    assert len({effect["pid"] for effect in stack.effects()}) == 1


@pytest.mark.wide
async def test_an_approval_from_another_shell_after_a_restart_changes_no_variable(new_stack, monkeypatch):
    stack = new_stack()
    job = Job("a/do", {"script": [["approve", "Go?"], SHOW]})
    async with stack.client() as client:
        run = await started(client, monkeypatch, job, SHOP_PROFILE="production-eu", SHOP_API_KEY=KEY)
    stack.cli("down")
    stored = b"".join(x.read_bytes() for x in stack.home.rglob("*") if x.is_file())
    assert b"production-eu" not in stored and KEY.encode() not in stored
    shell = {"SHOP_PROFILE": "staging", "SHOP_OTHER": "1", "SHOP_API_KEY": KEY}
    result = stack.json("runs", "approve", run.run_id, "do", **shell)["result"]
    assert (result["SHOP_PROFILE"], result["SHOP_API_KEY"]) == ("production-eu", KEY)
    assert "SHOP_OTHER" not in result


@pytest.mark.wide
@pytest.mark.parametrize(("options", "key"), [((), KEY), (("--this-environment",), "another-key")])
async def test_a_run_whose_secret_is_gone_waits_and_says_how_to_go_on(new_stack, monkeypatch, options, key):
    stack = new_stack()
    job = Job("a/do", {"script": [["note", "ran"], ["approve", "Go?"], SHOW]})
    async with stack.client() as client:
        run_id = (await started(client, monkeypatch, job, SHOP_TOKEN=KEY)).run_id
    stack.cli("down")
    other = {"SHOP_TOKEN": "another-key"}
    assert "needs the SHOP_TOKEN" in stack.cli("runs", "approve", run_id, "do", code=5, **other).stderr
    assert "--this-environment" in stack.cli("runs", "resume", run_id, code=2, **other).stderr
    assert stack.labels(run_id) == ["ran"]
    assert stack.json("runs", "resume", run_id, *options, SHOP_TOKEN=key)["result"]["SHOP_TOKEN"] == key


@pytest.mark.wide
async def test_an_undo_waits_for_its_secret_too(new_stack, monkeypatch):
    stack = new_stack()
    job = stack.job({"first": step(undo=step(SHOW)), "last": step(needs=["first"], approval="Go?")})
    async with stack.client() as client:
        run_id = (await started(client, monkeypatch, job, SHOP_TOKEN=KEY)).run_id
    stack.cli("down")
    assert "needs the SHOP_TOKEN" in stack.cli("runs", "cancel", run_id, code=5).stderr
    run = stack.json("runs", "resume", run_id, code=1, SHOP_TOKEN=KEY)
    assert (run["state"], run["steps"][-1]["result"]["SHOP_TOKEN"]) == ("CANCELLED", KEY)


@pytest.mark.wide
async def test_a_retry_takes_corrected_settings_keeps_the_rest_and_says_both(new_stack, monkeypatch):
    stack = new_stack()
    job = Job("a/do", {"script": [["unless_open", "gate", [["fail"]]], SHOW]})
    async with stack.client() as client:
        runs = [await started(client, monkeypatch, job, SHOP_PROFILE="one", SHOP_API_KEY="old") for _ in "12"]
        stack.open("gate")
        stack.cli("down")
        monkeypatch.setenv("SHOP_PROFILE", "two")
        monkeypatch.setenv("SHOP_API_KEY", "new")
        await client.retry(runs[0].run_id)
        assert seen(await client.wait(runs[0].run_id)) == {"SHOP_PROFILE": "one", "SHOP_API_KEY": "new"}
        taken, kept = [event.message for event in await history(client, runs[0].run_id, "log")]
        assert "this command's SHOP_API_KEY" in taken and "keeps its own SHOP_PROFILE" in kept
        await client.retry(runs[1].run_id, this_environment=True)
        assert seen(await client.wait(runs[1].run_id)) == {"SHOP_PROFILE": "two", "SHOP_API_KEY": "new"}


@pytest.mark.wide
async def test_up_adds_what_a_command_lacks_and_takes_nothing_from_a_named_token(new_stack, monkeypatch):
    stack, port, job = new_stack(), free_port(), Job("a/do", {"script": [SHOW]})
    with stack.command("up", "--port", port, SHOP_PROFILE="up", SHOP_REGION="up") as up:
        await asyncio.to_thread(up.stdout.readline)
        async with stack.client() as client:
            run = await started(client, monkeypatch, job, SHOP_PROFILE="command")
            assert seen(run) == {"SHOP_PROFILE": "command", "SHOP_REGION": "up"}
            assert "SHOP_REGION, from the shell of" in (await history(client, run.run_id, "log"))[0].message
        token = stack.cli("token", "add", "ci", "--role", "run").stdout.strip()
        async with Client(home=stack.home, token=token) as named:
            assert seen(await started(named, monkeypatch, job, SHOP_PROFILE="ci"))["SHOP_PROFILE"] == "up"


@pytest.mark.wide
async def test_many_environments_leave_few_processes_and_pruning_forgets_them(new_stack, monkeypatch):
    stack = new_stack()
    async with stack.client() as client:
        for number in range(7):
            await started(client, monkeypatch, Job("a/do"), SHOP_JOB=str(number))
        await eventually(lambda: len(stack.agent_pids()) == 4)
        for file in (stack.home / "environments").iterdir():
            os.utime(file, (0, time.time() - 3600))
        paused = await started(
            client, monkeypatch, Job("a/do", {"script": [["approve", "Go?"], SHOW]}), SHOP_JOB="0"
        )
        await client.prune(timedelta(0))
        assert len(list((stack.home / "environments").iterdir())) == 1
    stack.cli("down")
    assert stack.json("runs", "approve", paused.run_id, "do")["result"]["SHOP_JOB"] == "0"


LOCKING = """
import fcntl, os
from pydantic import BaseModel
from crewline.sdk import Agent, SkillContext
lock = open("agent.lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
agent = Agent("locking")
class Nothing(BaseModel): pass
@agent.skill()
async def job(params: Nothing, ctx: SkillContext) -> str:
    return os.environ["SHOP_JOB"]
"""


@pytest.mark.wide
async def test_an_agent_that_cannot_be_loaded_twice_serves_one_environment_after_another(
    new_stack, monkeypatch
):
    stack = new_stack('[agents.locking]\nmodule = "locking.py:agent"\n')
    (stack.home / "locking.py").write_text(LOCKING)
    async with stack.client() as client:
        for number in "121":
            assert (await started(client, monkeypatch, Job("locking/job"), SHOP_JOB=number)).result == number
