import asyncio
import subprocess
import sys
import time
from types import SimpleNamespace

import httpx
import psutil
import pytest

from crewline.agents.deployer import agent
from crewline.agents.deployer._app import App
from crewline.sdk import SkillError, sandbox
from crewline.sdk.testing import run_skill
from harness.stacks import eventually
from pyenv.wheelhouse import backend, build_system


async def control(skill, **parameters):
    return (await run_skill(agent, skill, {"name": "notes", **parameters})).result


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.wide
async def test_releases_share_an_address_and_data_and_a_bad_one_is_taken_back(
    deploy, project, ask, failure, home, monkeypatch
):
    monkeypatch.setenv("CREWLINE_TOKEN", "do-not-pass-this-on")
    first = await deploy(project("1"), {"env": {"COLOUR": "red"}})
    url = first.result["urls"]["PORT"]
    (home / "token").write_text("secret")
    facts = ask(url, "kept")
    assert "do-not-pass-this-on" not in str(facts)
    assert facts["token"] == (sandbox.confinement() is None)

    error = await failure(
        deploy(
            project(
                "2 wipes, sick", "start = 'python notes.py'\nhealth = '/health'\nenv.DB = 'postgresql:///x'"
            )
        )
    )
    assert "The database in DB is on a server, and was not rolled back." in error.message
    assert (error.code, error.details) == (
        "VERIFY_FAILED",
        {"release": 2, "rolled_back_to": 1, "healthy": True},
    )
    assert (ask(url)["version"], ask(url)["notes"]) == ("1", ["kept"])

    third = project("3 migrates")
    for _ in range(2):
        result = (await deploy(third, idempotency_key="same")).result
        assert (result["release"], result["urls"]) == (3, {"PORT": url})
    assert (ask(url)["notes"], ask(url)["env"]["COLOUR"]) == (["kept", "migrated"], "red")
    assert names(home / "apps/notes/releases") == ["3"]
    assert (await control("logs", release=1, lines=1))["text"] == "leaving in good order"

    other = await failure(deploy(third, {"source": "/src/other"}, approve=False))
    assert "was deployed from /src/notes. Replace it with /src/other" in other.message
    stale = await failure(deploy(third, checkpoint={"requested": time.time() - 3600}))
    assert stale.code == "SUPERSEDED"

    assert (await control("stop"))["state"] == "stopped"
    with pytest.raises(httpx.ConnectError):
        ask(url)


@pytest.mark.parametrize("step", ["tester/test", "deployer/build"])
async def test_a_failed_step_releases_nothing(deploy, project, failure, home, step):
    error = await failure(deploy(project(), calls={step: SkillError("ITS_CODE", "no")}))
    assert error.code == "ITS_CODE"
    assert names(home / "apps") == []


@pytest.mark.wide
@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("crashes", "it exited with code 1\nNothing is running"),
        ("own port", "it did not listen on $PORT within 3 s, but on port"),
    ],
)
async def test_a_first_release_that_fails_says_why_and_leaves_nothing(
    deploy, project, failure, version, cause
):
    assert cause in (await failure(deploy(project(version), {"wait": 3}))).message
    assert (await control("status"))["apps"][0]["state"] == "stopped"
    assert names(App.named("notes").live / "app") == []


@pytest.mark.wide
async def test_a_write_during_a_failed_trial_waits_and_is_kept(deploy, project, ask, failure):
    url = (await deploy(project("1"))).result["urls"]["PORT"]
    bad = asyncio.create_task(failure(deploy(project("2 own port"), {"wait": 2})))
    await eventually(lambda: App.named("notes").condition().release == 2)
    assert (await asyncio.to_thread(ask, url, "meanwhile"))["version"] == "1"
    await bad
    assert ask(url)["notes"] == ["meanwhile"]


@pytest.mark.wide
async def test_two_deploys_at_once_take_turns(deploy, project, ask):
    now = {"checkpoint": {"requested": time.time()}}
    both = await asyncio.gather(*(deploy(project(f"{x} migrates"), **now) for x in "ab"))
    made = {outcome.result["release"]: version for outcome, version in zip(both, "ab", strict=True)}
    facts = ask(both[0].result["urls"]["PORT"])
    assert (facts["version"][0], facts["notes"]) == (made[2], ["migrated", "migrated"])


@pytest.mark.wide
async def test_an_app_comes_back_after_its_own_death_and_its_keepers(deploy, project, ask, home):
    url = (await deploy(project())).result["urls"]["PORT"]
    ask(url, "kept")
    app = App.named("notes")
    (keeper,) = (x for x in psutil.process_iter(["cmdline"]) if str(app.folder) in (x.info["cmdline"] or ()))
    ports = app.condition().ports
    keeper.children(recursive=True)[-1].kill()
    await eventually(lambda: app.condition().ports not in ({}, ports))
    assert ask(url)["notes"] == ["kept"]

    tree = keeper.children(recursive=True)
    keeper.kill()
    await eventually(lambda: not any(x.is_running() and x.status() != "zombie" for x in tree))
    assert (await control("status"))["apps"][0]["state"] == "stopped"
    assert (await control("start"))["state"] == "running"
    assert ask(url)["notes"] == ["kept"]
    await control("remove")
    assert names(home / "apps") == ["notes.lock"]


@pytest.mark.wide
async def test_a_package_runs_from_its_wheel(deploy, project, ask):
    hooks = backend("    name, files = 'notes', {'notes.py': open('server.py').read()}")
    folder = project(table=f"start = 'python -m notes'\n{build_system()}", files={"backend.py": hooks})
    (folder / "notes.py").rename(folder / "server.py")
    (folder / "notes.py").write_text("raise SystemExit('not the wheel')")
    result = (await deploy(folder)).result
    assert result["build"]["artifact"] == "dist/notes-1.0-py3-none-any.whl"
    assert ask(result["urls"]["PORT"])["version"] == "1"


@pytest.mark.wide
async def test_a_release_that_listens_beyond_loopback_is_stopped(
    project, deploy, failure, tmp_path, monkeypatch
):
    """The keeper gets a network of its own, so that nothing is ever open to the machine's."""
    if subprocess.run("unshare --net true", shell=True, capture_output=True).returncode:
        pytest.skip("needs the right to make a network namespace")
    (python := tmp_path / "python").write_text(f'#!/bin/sh\nexec unshare --net {sys.executable} "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr("crewline.agents.deployer._disk.sys", SimpleNamespace(executable=str(python)))
    error = await failure(deploy(project(), {"start": "HOST=0.0.0.0 python notes.py"}))
    assert "it listened on 0.0.0.0 port" in error.message
