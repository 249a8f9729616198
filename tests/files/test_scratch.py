"""Temporary folders, and agents that die with some in use."""

import asyncio
import shutil
import tempfile

from crewline.client import Job
from crewline.files import scratch
from harness.stacks import eventually, step


async def test_a_killed_agents_workspace_goes_when_it_starts_again_and_a_live_ones_stays(new_stack, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    stack = new_stack(TMPDIR=str(temporary))
    async with stack.client() as client:
        script = [["write", "live", "kept"], ["wait", "gate"], ["read"]]
        waiting = asyncio.create_task(client.run(Job("b/do", {"script": script})))
        await eventually(lambda: list(temporary.glob("*/live")))
        dying = step(["write", "dead", ""], ["die"], retry={"attempts": 1})
        assert (await client.run(stack.job({"dying": dying}))).state == "FAILED"
        (left,) = temporary.glob("*/dead")
        await client.call("a/do")
        await eventually(lambda: not left.parent.exists())
        stack.open("gate")
        assert (await waiting).result == {"live": "kept"}


def test_only_crewlines_own_folders_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("crewline-checkout", "target"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").touch()
    with scratch.Scratch() as used:
        used.with_name(f"{used.name}-link").symlink_to(tmp_path / "target")
        used.with_name(f"{used.name}-abandoned").mkdir()
        scratch.remove_abandoned()
        assert {x.name for x in tmp_path.glob(f"{used.name}*")} == {used.name, f"{used.name}-link"}
    assert not used.exists()
    assert {x.parent.name for x in tmp_path.glob("*/file")} >= {"crewline-checkout", "target"}


async def test_a_folder_that_cannot_be_removed_fails_nothing_and_goes_later(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (programs := tmp_path / "bin").mkdir()
    (programs / "rm").symlink_to(shutil.which("false"))
    with monkeypatch.context() as broken:
        broken.setenv("PATH", str(programs), prepend=":")
        async with scratch.Scratch() as used:
            (used / "file").touch()
    assert f"cannot remove {used}" in caplog.text
    assert used.exists()
    scratch.remove_abandoned()
    assert not used.exists()
