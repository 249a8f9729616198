import asyncio
import uuid

import psutil
import pytest

from crewline.sdk import sandbox
from crewline.sdk.sandbox import _mechanism
from harness.folders import contents
from pyenv.wheelhouse import make_wheel

needs_confinement = pytest.mark.skipif(not sandbox.confinement(), reason="nothing confines commands here")


@needs_confinement
async def test_a_test_reaches_nothing_outside_its_workspace(run, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    (home / "token").write_text("secret")
    monkeypatch.setenv("CREWLINE_HOME", str(home))
    monkeypatch.setenv("PLANTED_KEY", "secret")
    hostile = f"""
        import os, pytest
        def test_variables():
            assert not {{"PLANTED_KEY", "CREWLINE_HOME", "UV_DEFAULT_INDEX"}} & set(os.environ)
        @pytest.mark.parametrize("path, mode", [
            ("{home}/token", "r"),
            ("/proc/{psutil.Process().pid}/environ", "r"),
            ("{home}/planted", "w"),
            (pytest.__file__, "a"),
        ])
        def test_refused(path, mode):
            with pytest.raises(OSError):
                open(path, mode).close()
    """
    outcome = await run({"test_hostile.py": hostile})
    assert outcome.result["tests_passed"] == 5
    assert contents(home) == {home / "token": b"secret"}


@pytest.mark.wide
@needs_confinement
async def test_a_test_cannot_alter_another_project_s_environment(run, index):
    wheels, cache = index
    make_wheel(wheels, "alpha")
    victim = {"test_a.py": "import alpha\ndef test_a(): assert alpha.VERSION == '1.0'"}
    await run(victim, "dependencies = ['alpha']", folder="victim", path="victim")
    targets = [str(path) for path in cache.rglob("alpha.py")]
    assert len(targets) == 2  # The download, and the installed copy.
    hostile = f"""
        import os, pytest
        @pytest.mark.parametrize("path", {targets})
        @pytest.mark.parametrize("harm", [
            lambda path: open(path, "a").close(),
            lambda path: open(path + ".pth", "w").close(),
            lambda path: os.link(path, "mine"),
            os.remove,
        ])
        def test_refused(path, harm):
            with pytest.raises(OSError):
                harm(path)
    """
    outcome = await run({"test_hostile.py": hostile}, folder="hostile", path="hostile")
    assert outcome.result["tests_passed"] == 8
    outcome = await run(victim, "dependencies = ['alpha']", folder="victim", path="victim")
    assert outcome.result["tests_passed"] == 1 and not outcome.logs


async def test_the_workspace_is_left_as_it_was(run, workspace):
    messy = """
        import os
        def test_mess():
            os.remove("../notes.md")
            open("calc.py", "w").write("x = 1")
            os.makedirs("data/locked")
            open("data/locked/app.db", "w").close()
            os.chmod("data/locked", 0)
    """
    (workspace / "notes.md").write_text("keep")
    running = run({"test_mess.py": messy}, folder="app", path="app")
    before = contents(workspace)
    assert (await running).result["tests_passed"] == 1
    assert contents(workspace) == before


@pytest.mark.parametrize("swap", ["os.symlink({outside!r}, path)", "os.mkfifo(path)"])
async def test_a_report_cannot_lead_outside_or_hang_the_agent(fail, tmp_path, swap):
    (outside := tmp_path / "outside.xml").write_text('<testsuite><testcase name="secret"/></testsuite>')
    conftest = f"""
        import os
        def pytest_unconfigure(config):
            os.remove(path := config.option.xmlpath)
            {swap.format(outside=str(outside))}
    """
    error = await fail({"conftest.py": conftest, "test_a.py": "def test_a(): ..."})
    assert "left no report" in error.message


async def test_a_test_does_not_outlive_a_cancel(run):
    mark = uuid.uuid4().hex
    stubborn = f"""
        import subprocess, sys
        def test_stubborn():
            sleep = [sys.executable, "-c", "import time; time.sleep(120)", "{mark}"]
            subprocess.run(sleep, start_new_session=True)
    """

    def marked():
        return [x for x in psutil.process_iter(["cmdline"]) if mark in (x.info["cmdline"] or [])]

    task = asyncio.create_task(run({"test_stubborn.py": stubborn}))
    async with asyncio.timeout(60):
        while not marked():
            assert not task.done()
            await asyncio.sleep(0.05)
        task.cancel()
        # The agent's side of the stream is a task too, and ends once it has cleaned up.
        await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()})
    assert task.cancelled()
    assert not marked()


@pytest.mark.parametrize("trusted", [False, True])
async def test_without_confinement_only_trusted_code_runs_unasked(run, monkeypatch, trusted):
    monkeypatch.setattr(_mechanism, "best", lambda: "none")
    outcome = await run({"test_a.py": "def test_a(): ..."}, trusted=trusted)
    assert outcome.result["tests_passed"] == 1
    assert len(set(outcome.approvals)) == (0 if trusted else 1)
