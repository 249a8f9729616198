"""One input that kills or blocks its agent fails its own run, and no other."""

import asyncio
import re
import subprocess
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import pytest

from crewline.client import Job
from harness.stacks import CREWLINE, eventually, free_port, history, is_gone

UNRULY = f"{Path(__file__).parents[2] / 'harness/unruly.py'}:agent"
LOCAL = f'[agents.unruly]\nmodule = "{UNRULY}"\n'
KEY = "made-up-0123456789"
wide = pytest.mark.wide


def job(stack, harm="nothing", gate="", **keys):
    return stack.job({"work": {"skill": "unruly/work", "with": {"harm": harm, "gate": gate}, **keys}})


def starts(stack, run):
    file = stack.home / "started"
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [int(pid) for run_id, pid in map(str.split, lines) if run_id == run.run_id]


async def under_way(stack, client, *jobs):
    runs = [await client.start(x) for x in jobs]
    await eventually(lambda: all(starts(stack, run) for run in runs))
    return runs


async def ends(client, runs):
    return [await client.wait(run.run_id) for run in runs]


@pytest.mark.wide
@pytest.mark.parametrize(
    ("harm", "cause", "healthy"),
    [
        ("kill", "killed by SIGKILL", 2),
        pytest.param("kill", "killed by SIGKILL", 10, marks=wide),
        pytest.param("crash", "killed by SIGSEGV", 2, marks=wide),
        pytest.param("exit", "exited with status 7", 2, marks=wide),
    ],
)
async def test_an_input_that_ends_its_agent_fails_alone_with_the_cause(new_stack, harm, cause, healthy):
    stack = new_stack(LOCAL)
    async with stack.client() as client:
        others = await under_way(stack, client, *[job(stack, gate="late", retry={"attempts": 1})] * healthy)
        failed = await client.run(job(stack, harm, retry={"attempts": 2, "delay": 0}))
        assert (failed.error.code, failed.state) == ("AGENT_UNAVAILABLE", "FAILED")
        assert cause in failed.error.message
        stack.open("late")
        assert [(x.state, x.step("work").attempts) for x in await ends(client, others)] == [
            ("COMPLETED", 2)
        ] * healthy
    await eventually(lambda: cause in (stack.home / "logs/orchestrator.log").read_text())
    await eventually(lambda: all(is_gone(starts(stack, run)[-1]) for run in others))


@wide
async def test_a_skill_that_blocks_past_its_deadline_is_named_and_its_process_replaced(new_stack):
    stack = new_stack(LOCAL)
    async with stack.client() as client:
        (patient,) = await under_way(stack, client, job(stack, gate="late"))
        (hasty,) = await under_way(stack, client, job(stack, gate="late", timeout="5s"))
        (blocker,) = await under_way(stack, client, job(stack, "sleep", timeout="6s"))
        stack.open("late")
        failed = await client.wait(blocker.run_id)
        assert (failed.error.code, failed.step("work").attempts) == ("SKILL_TIMEOUT", 1)
        assert re.search(r"blocked at \S+unruly\.py:\d+", failed.error.message)
        assert "to_thread" in failed.error.suggested_fix
        assert await client.call("unruly/work") != starts(stack, blocker)[0]
        assert [run.state for run in await ends(client, [patient, hasty])] == ["COMPLETED"] * 2
    await eventually(lambda: is_gone(starts(stack, blocker)[0]))


@wide
async def test_a_skill_that_keeps_the_global_lock_is_replaced_too(new_stack):
    stack = new_stack(LOCAL)
    async with stack.client() as client:
        failed = await client.run(job(stack, "backtrack", timeout="2s"))
        assert failed.error.code == "SKILL_TIMEOUT" and "blocking" in failed.error.message
        assert await client.call("unruly/work") != starts(stack, failed)[0]
    await eventually(lambda: is_gone(starts(stack, failed)[0]))


@wide
async def test_a_skill_that_blocks_within_its_deadline_runs_once_and_so_does_its_neighbour(new_stack):
    stack = new_stack(LOCAL)
    async with stack.client() as client:
        runs = await under_way(stack, client, job(stack, gate="late"), job(stack, "doze"))
        await client.run(job(stack, "doze"))
        stack.open("late")
        assert [(x.state, x.step("work").attempts) for x in await ends(client, runs)] == [
            ("COMPLETED", 1)
        ] * 2


@pytest.mark.wide
async def test_threads_that_hang_leave_others_for_the_next_run(new_stack):
    async with new_stack(LOCAL).client() as client:
        await client.call("unruly/hang")
        assert (await client.run(Job("unruly/write", timeout=60))).state == "COMPLETED"


@contextmanager
def remote(new_stack, **environment):
    stack = new_stack(f'[agents.unruly]\naddress = "127.0.0.1:{free_port()}"\n')
    with stack.command("serve", "agent", "unruly", "--module", UNRULY, **environment) as agent:
        agent.stdout.readline()
        yield stack, agent


@wide
async def test_a_remote_agent_that_is_blocked_is_named_and_holds_up_no_start(new_stack):
    with remote(new_stack) as (stack, agent):
        async with stack.client() as client:
            failed = await client.run(job(stack, "sleep", timeout="2s"))
            assert failed.error.code == "SKILL_TIMEOUT" and "blocking its event loop" in failed.error.message
            # In line, each would wait out a Describe of its own, and the agent would wake before the last.
            later = await asyncio.gather(
                *(client.start(job(stack, retry={"attempts": 1})) for _ in range(40))
            )
            assert all("blocking its event loop" in run.error.message for run in await ends(client, later))
        assert re.search(
            r"blocking the event loop at \S+unruly\.py", next(x for x in agent.stderr if "blocking" in x)
        )


@asynccontextmanager
async def restarted(stack):
    """Serve the agent, and again whenever it dies, as a container's runtime does."""

    async def keep_serving():
        while True:
            command = [CREWLINE, "serve", "agent", "unruly", "--module", UNRULY]
            with subprocess.Popen(command, env=stack.variables(), stdout=subprocess.DEVNULL) as agent:
                try:
                    await eventually(lambda: agent.poll() is not None, 600)
                finally:
                    agent.kill()

    serving = asyncio.create_task(keep_serving())
    try:
        yield
    finally:
        serving.cancel()
        await asyncio.wait([serving])


@wide
async def test_an_input_that_kills_a_remote_agent_again_and_again_fails_alone(new_stack):
    stack = new_stack(f'[agents.unruly]\naddress = "127.0.0.1:{free_port()}"\n')
    async with restarted(stack), stack.client() as client:
        await client.run(job(stack, retry={"attempts": 100, "backoff": 1}))
        others = await under_way(stack, client, *[job(stack, gate="late")] * 4)
        killer = await client.start(job(stack, "kill"))
        await eventually(lambda: len(starts(stack, killer)) >= 2)
        stack.open("late")
        assert (await client.wait(killer.run_id)).error.code == "AGENT_UNAVAILABLE"
        assert [run.state for run in await ends(client, others)] == ["COMPLETED"] * 4


async def test_an_agents_log_is_masked_and_rotated(new_stack, monkeypatch):
    stack = new_stack(LOCAL)
    log = stack.home / "logs/agent-unruly.log"
    async with stack.client() as client:
        await client.workflows()
        monkeypatch.setenv("SHOP_API_KEY", KEY)
        run = await client.run(Job("unruly/chatter", {"megabytes": 35}))
        assert [x.data["partial_result"] for x in await history(client, run.run_id, "skill_progress")] == [
            {"key": "***"}
        ]
    await eventually(lambda: "done\n" in log.read_text())
    assert "printed *** postgresql://ada:***@db/shop\nchild ***\n" in log.read_text()
    assert sum(file.stat().st_size for file in log.parent.glob("agent-unruly.*")) <= 20_000_000


@wide
async def test_what_a_served_agent_prints_is_masked(new_stack):
    with remote(new_stack, SHOP_API_KEY=KEY, PYTHONUNBUFFERED="1") as (stack, agent):
        async with stack.client() as client:
            await client.call("unruly/chatter")
        assert agent.stdout.readline() == "printed *** postgresql://ada:***@db/shop\n"
