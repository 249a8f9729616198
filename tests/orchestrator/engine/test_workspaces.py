import os

from crewline.client import Job
from harness.folders import texts
from harness.stacks import eventually, step, unique


async def side_by_side(stack, client, left, right):
    gate = unique("gate")
    steps = {"left": step(["wait", gate], *left), "right": step(["wait", gate], *right, on="b")}
    run = await client.start(stack.job(steps | {"last": step(["read"], needs=["left", "right"])}))
    await eventually(lambda: len(stack.effects(run.run_id)) == 2)
    stack.open(gate)
    return await client.wait(run.run_id)


async def test_parallel_steps_merge(stack, client):
    same = ["write", "same", "s"]
    run = await side_by_side(stack, client, [["write", "x/l", "l"], same], [["write", "x/r", "r"], same])
    assert run.step("last").result == {"x/l": "l", "x/r": "r", "same": "s"}


async def test_a_conflict_names_the_path(stack, client):
    run = await side_by_side(stack, client, [["write", "x/f", "l"]], [["write", "x/f", "r"]])
    assert (run.error.code, run.error.details) == ("FILE_CONFLICT", {"paths": ["x/f"]})
    run = await side_by_side(stack, client, [["write", "x", "l"]], [["write", "x/f", "r"]])
    assert run.error.message == "x would be both a file and a folder"


async def test_a_failed_runs_files_roll_back_and_can_still_be_fetched(stack, client, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/file").write_text("first")
    files = (await client.upload(tmp_path / "in")).snapshot_id
    steps = {
        "good": step(["write", "file", " more"]),
        "bad": step(["write", "lost", "x"], ["fail"], needs="good"),
    }
    run = await client.run(stack.job(steps, job={"files": files}))
    assert run.snapshot_id == files
    await client.download(run.abandoned_snapshot_id, tmp_path / "out")
    assert texts(tmp_path / "out") == {"file": "first more"}
    assert texts(tmp_path / "in") == {"file": "first"}


async def test_large_empty_executable_and_linked_files_survive_a_step(client, tmp_path):
    source, data = tmp_path / "in", os.urandom(3 * 2**20 + 5)
    (source / "папка").mkdir(parents=True)
    (source / "папка/big").write_bytes(data)
    (source / "empty").touch(mode=0o755)
    (source / "link").symlink_to("папка/big")
    files = (await client.upload(source)).snapshot_id
    run = await client.run(Job("a/do", {"script": [["write", "link", "!"]]}, files=files))
    await client.download(run.snapshot_id, out := tmp_path / "out")
    assert (out / "папка/big").read_bytes() == data + b"!"
    assert (str((out / "link").readlink()), (out / "empty").read_bytes()) == ("папка/big", b"")
    assert os.access(out / "empty", os.X_OK) and not os.access(out / "папка/big", os.X_OK)


async def test_a_step_whose_files_conflict_is_undone_with_its_result(stack, client):
    gate = unique("gate")

    def writer(name):
        undo = step(["note", f"undo ${{{{ steps.{name}.result }}}}"])
        return step(["wait", gate], ["write", "f", name], value=name, undo=undo)

    run = await client.start(stack.job({"x": writer("x"), "y": writer("y")}))
    await eventually(lambda: stack.labels(run.run_id).count(gate) == 2)
    stack.open(gate)
    assert (await client.wait(run.run_id)).error.code == "FILE_CONFLICT"
    assert sorted(stack.labels(run.run_id)[2:]) == ["undo x", "undo y"]


async def test_items_all_start_from_the_same_files_and_merge_at_the_end(stack, client):
    steps = {
        "first": step(["write", "base", "x"]),
        "each": step(["write", "${{ item }}", "x"], ["read"], for_each=["p", "q"], needs="first"),
        "last": step(["read"], needs="each"),
    }
    run = await client.run(stack.job(steps, concurrency=1))
    assert [list(seen) for seen in run.step("each").result] == [["base", "p"], ["base", "q"]]
    assert list(run.step("last").result) == ["base", "p", "q"]


async def test_items_that_conflict_fail_their_step_and_each_undo_sees_its_items_files(stack, client):
    each = step(["write", "f", "${{ item }}"], for_each=["p", "q"], undo=step(["read"]))
    run = await client.run(stack.job({"each": each}))
    assert (run.error.code, run.error.details) == ("FILE_CONFLICT", {"paths": ["f"]})
    assert [run.step(f"each[{index}]:undo").result for index in (0, 1)] == [{"f": "p"}, {"f": "q"}]
