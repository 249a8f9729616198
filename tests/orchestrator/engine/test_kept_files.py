"""Pruning spares the files that a failing run has kept, however its undo waits."""

from datetime import timedelta

import pytest

from harness.databases import execute
from harness.stacks import step, until

UNDOS = {
    "approval_requested": step(["approve", "Undo?"]),
    "skill_failed": step(["before_attempt", 2, [["fail", "BUSY", True]]], retry={"delay": "2s"}),
    "skill_started": step(["wait", "pruned"]),
}


@pytest.mark.wide
@pytest.mark.parametrize("event", UNDOS, ids=["for a person", "for a retry", "at work"])
async def test_kept_files_outlast_a_prune_during_the_undo(own_stack, tmp_path, event):
    stack = own_stack()
    steps = {
        "one": step(["write", "first", "1"], undo=UNDOS[event]),
        "two": step(["write", "evidence", "2"], ["fail_keeping_files"], needs="one"),
    }

    async def prune():
        assert execute(stack, "UPDATE crewline_blobs SET used_at = used_at - 3600")
        await client.prune(timedelta(days=1))

    async with stack.client() as client:
        run_id = (await client.start(stack.job(steps))).run_id
        await until(client, run_id, event, "one:undo")
        await prune()
        stack.open("pruned")
        if event == "approval_requested":
            await client.approve(run_id, "one:undo")
        run = await client.wait(run_id, until_paused=False)
        await prune()
        await client.download(run.abandoned_snapshot_id, tmp_path / "kept")
    assert {x.name: x.read_text() for x in (tmp_path / "kept").iterdir()} == {"first": "1", "evidence": "2"}
