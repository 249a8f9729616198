import pytest

from crewline.client import State, errors
from crewline.config.settings import Settings
from crewline.orchestrator.store import pruning
from harness.databases import execute
from harness.records import record, stored
from harness.stacks import eventually, step

OLD, NEW = 10, 1000


@pytest.mark.parametrize("spare_owing", [False, True])
async def test_a_child_goes_only_after_its_parent_and_retention_spares_owed_undos(settings, spare_owing):
    runs = [
        record("old", ended_at=OLD),
        record("old child", ended_at=OLD, parent_run_id="old"),
        record("old grandchild", ended_at=OLD, parent_run_id="old child"),
        record("open", state=State.RUNNING),
        record("child of open", ended_at=OLD, parent_run_id="open"),
        record("new", ended_at=NEW),
        record("child of new", ended_at=OLD, parent_run_id="new"),
        record("owing", state=State.FAILED, ended_at=OLD, owed_undos=["one"]),
        record("child of owing", ended_at=OLD, parent_run_id="owing"),
    ]
    condition, deleted = pruning.prunable(100, "", spare_owing=spare_owing), set()
    async with stored(settings, runs) as store:
        while batch := await pruning.next_runs(store.database, condition):
            deleted |= {x for x in batch if await pruning.delete_run(store.database, x, condition)}
    owing = set() if spare_owing else {"owing", "child of owing"}
    assert deleted == {"old", "old child", "old grandchild", *owing}


@pytest.mark.parametrize("text", ["30", "0s", "soon"])
def test_the_time_to_keep_runs_needs_a_unit_and_a_length(monkeypatch, text):
    monkeypatch.setenv("CREWLINE_KEEP_RUNS", text)
    with pytest.raises(errors.ConfigurationError, match="CREWLINE_KEEP_RUNS"):
        Settings.load()


@pytest.mark.wide
async def test_ended_runs_their_files_and_finished_wake_ups_go_in_the_background(own_stack, database):
    stack = own_stack()
    wake_ups = "workflow_status" if database == "sqlite" else "dbos.workflow_status"
    async with stack.client() as client:
        await client.run(stack.job({"one": step(["write", "a.txt", "gone"])}))
        owing = await client.run(
            stack.job({"one": step(undo=step(["fail"])), "two": step(["fail"], needs="one")})
        )
        waiting = await client.start(
            stack.job({"one": step(["wait", "gate"]), "two": step(needs="one", approval="Go?")})
        )
        await stack.reached(waiting.run_id, "gate")
        stack.kill()
        assert execute(stack, "UPDATE crewline_blobs SET used_at = 0")
        execute(stack, "UPDATE crewline_runs SET ended_at = 1 WHERE ended_at IS NOT NULL")
        stack.open("gate")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CREWLINE_KEEP_RUNS", "1s")
        async with stack.client() as client:
            # A wake-up brings it back after the crash.
            assert (await client.wait(waiting.run_id)).state is State.PAUSED
            await eventually(lambda: not execute(stack, f"SELECT 1 FROM {wake_ups}"))
            await eventually(lambda: not execute(stack, "SELECT 1 FROM crewline_blobs WHERE size = 4"))
            assert {x.run_id async for x in client.runs()} == {owing.run_id, waiting.run_id}
