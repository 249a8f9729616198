"""SIGTERM to real agent processes."""

import asyncio
import json
import signal
from contextlib import asynccontextmanager

import psutil
import pytest

from harness.stacks import PUPPET, eventually, free_port, history, is_gone, step

pytestmark = pytest.mark.wide


@asynccontextmanager
async def serving(stack, **environment):
    with stack.command("serve", "agent", "remote", "--module", f"{PUPPET}:remote", **environment) as process:
        assert "listening" in await asyncio.to_thread(process.stdout.readline)
        yield process


async def test_what_does_not_finish_in_time_is_cleaned_up_and_goes_on_in_the_next_process(
    new_stack, tmp_path
):
    stack = new_stack(f'[agents.remote]\naddress = "127.0.0.1:{free_port()}"\n')
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def once(*script):
        return step(*script, on="remote", retry={"attempts": 1})

    sleeper = ["python", "import time; open('started', 'w'); time.sleep(600)"]
    chatter = ["before_attempt", 2, [["remember", n] for n in range(3000)]]
    steps = {
        "quick": once(["wait", "gate"]),
        "slow": once(["unless_saved", [["write", "half", "done"], ["checkpoint", 1], sleeper]], ["read"]),
        **{f"chatty{n}": once(chatter) for n in range(4)},
    }
    async with stack.client() as client:
        async with serving(stack, CREWLINE_DRAIN_SECONDS="1", TMPDIR=str(scratch)) as first:
            run = await client.start(stack.job(steps))
            await stack.reached(run.run_id, "gate")
            await eventually(lambda: list(scratch.glob("*/started")))
            programs = psutil.Process(first.pid).children(recursive=True)
            first.send_signal(signal.SIGTERM)
            stack.open("gate")
            _, log = await asyncio.to_thread(first.communicate)
        assert first.returncode == 0
        assert {json.loads(line)["level"] for line in log.splitlines()} == {"info"}
        assert programs and all(is_gone(x.pid) for x in programs)
        assert list(scratch.iterdir()) == []
        async with serving(stack):
            run = await client.wait(run.run_id)
        failures = await history(client, run.run_id, "skill_failed")

    assert (run.state, run.step("slow").result) == ("COMPLETED", {"half": "done"})
    assert {x.id: x.attempts for x in run.steps} == dict.fromkeys(steps, 2) | {"quick": 1}
    assert [x.data["code"] for x in failures] == ["AGENT_DRAINING"] * 5
