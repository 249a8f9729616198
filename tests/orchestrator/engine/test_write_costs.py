"""A change writes what changed, and not the large values beside it. The times are in `scripts/benchmark`."""

import secrets

import psutil
import pytest

from crewline.client import Job, State
from harness.databases import execute
from harness.stacks import step

MB = 10**6


@pytest.mark.wide
@pytest.mark.skipif(not psutil.LINUX, reason="it reads /proc")
@pytest.mark.parametrize("large", ["parameter", "checkpoint"])
async def test_progress_does_not_write_a_large_value_again(new_stack, large):
    stack, text = new_stack(), secrets.token_hex(MB)
    reports = [x for n in range(20) for x in (["progress", n], ["wait", f"seen {n}"])]
    script = [*([["checkpoint", text]] if large == "checkpoint" else []), ["wait", "begin"], *reports]
    async with stack.client() as client:
        run = await client.start(
            Job("a/do", {"script": script, "value": text if large == "parameter" else None})
        )
        await stack.reached(run.run_id, "begin")
        orchestrator = psutil.Process(stack.info["pid"])
        before = orchestrator.io_counters().write_chars
        stack.open("begin")
        # Each report is stored before the next is made, so no two share a commit.
        async for event in client.events(run.run_id, types=["skill_progress"]):
            if event.data["percent"] == 19:
                written = orchestrator.io_counters().write_chars - before
            stack.open(f"seen {event.data['percent']:.0f}")
    # SQLite may meanwhile move the value's first copies from its log to its file.
    assert written < 8 * MB


@pytest.mark.wide
async def test_a_skipped_step_stores_no_listing(new_stack):
    stack = new_stack()

    async def writes_with(count):
        skipped = {f"s{n + 1}": step(needs=f"s{n}") | {"if": "${{ inputs.run }}"} for n in range(count)}
        steps = {"s0": step(["write", "made", f"for {count}"]), **skipped}
        run = await client.run(stack.job(steps, {"run": False}, inputs={"run": {}}))
        assert (run.state, sum(x.skipped for x in run.steps)) == (State.COMPLETED, count)
        return execute(stack, "DELETE FROM writes")

    async with stack.client() as client:
        await client.call("a/do")
        count_it = "ON crewline_blobs BEGIN INSERT INTO writes VALUES (1); END"
        triggers = (f"CREATE TRIGGER count_{x} BEFORE {x} {count_it}" for x in ("INSERT", "UPDATE"))
        execute(stack, "CREATE TABLE writes (n)", *triggers)
        assert await writes_with(0) == await writes_with(10) > 0
