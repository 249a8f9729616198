"""The same workflow, with the same agents, ends alike in a test and on a real stack."""

import sys

import pytest

from crewline.sdk.testing import run_workflow
from harness.agreement import assert_agree
from harness.stacks import step, undoable

FLAKY = ["before_attempt", 3, [["fail", "BUSY", True]]]
QUICKLY = {"attempts": 3, "delay": "10ms"}
SCRIPT = {"signals": {"paid": 7}, "answers": {"ask": 3, "waits": 4}}
CHILD = {
    "write": undoable(
        "child", ["write", "child.txt", "x"], ["set_context", "project", "p"], ["gap", "g"], value=1
    )
}

WORKFLOWS = {
    "retries": (
        "COMPLETED",
        {
            "flaky": step(FLAKY, value=1, retry=QUICKLY),
            "falls": step(["fail"], fallback=step(value=2)),
            "optional": step(["crash", "oh"], optional=True),
            "skipped": step(**{"if": "${{ steps.flaky.result == `2` }}"}, needs=["flaky"]),
            "items": step(["write", "${{ item }}", "x"], ["spend", 5], for_each=["a", "b/c"]),
            "rounds": step(
                ["write", "n", "round ${{ index }}"],
                value="${{ index }}",
                repeat={"until": "${{ index == `2` }}", "max": 5},
            ),
        },
    ),
    "waits": (
        "COMPLETED",
        {
            "paid": {"wait_for": "paid"},
            "ask": {"needs": ["paid"], "ask": "How many?"},
            "never": {"wait_for": "nothing", "timeout": "20ms", "optional": True},
            "waits": step(
                ["nap", 0.01],
                ["receive", "paid"],
                ["ask", "More?"],
                ["approve", "Sure?"],
                ["call", "b/do"],
                needs=["ask"],
            ),
        },
    ),
    "child": (
        "COMPLETED",
        {"child": {"workflow": "CHILD"}, "recall": {"needs": ["child"], "skill": "a/recall"}},
    ),
    "undos": (
        "FAILED",
        {
            "first": undoable("first", ["write", "kept", "no"]),
            "child": {"needs": ["first"], "workflow": "CHILD"},
            "owed": step(needs=["child"], undo=step(["fail"])),
            "last": step(["call", "b/do", [["call", "b/do"]]], needs=["owed"]),
        },
    ),
}


@pytest.mark.parametrize("name", WORKFLOWS)
async def test_it_agrees_with_a_real_stack(stack, client, monkeypatch, name):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (state, steps), child = (
        WORKFLOWS[name],
        stack.child(CHILD, name="child", output="${{ steps.write.result }}"),
    )
    steps = {key: x | {"workflow": child} if "workflow" in x else x for key, x in steps.items()}
    job = stack.job(steps, output="${{ steps.*.result }}", summary="It is ${{ run.state }}.")
    outcome = await run_workflow(job.target, home=stack.home, **SCRIPT)
    assert outcome.state == state
    await assert_agree(outcome, client, job, **SCRIPT)
