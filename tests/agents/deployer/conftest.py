import itertools
import os
from pathlib import Path

import httpx
import pytest

from crewline.agents.deployer import agent
from crewline.agents.deployer._app import App
from crewline.sdk import SkillError
from crewline.sdk.testing import run_skill
from harness import notes_app
from pyenv.wheelhouse import use_only, write_files

START = "start = 'python notes.py'\nhealth = '/health'\n"


@pytest.fixture
async def home(tmp_path, index, monkeypatch):
    """A personal home with no index but the tests' own. Every app under `tmp_path` is stopped at the end."""
    use_only(monkeypatch, *index)
    monkeypatch.setenv("CREWLINE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CREWLINE_PERSONAL", "true")
    monkeypatch.setenv("CREWLINE_ADVISORY_URL", "off")
    yield tmp_path / "home"
    # Unlike `glob`, this passes over a folder that a runner removes meanwhile.
    for app in [
        App(Path(x)) for x, _, names in os.walk(tmp_path) if "app.json" in names and "/home/apps/" in x
    ]:
        app.write(app.read().model_copy(update={"stopped": True, "trial": None}))
        await app.until_stopped()


@pytest.fixture
def project(tmp_path):
    numbers = itertools.count()

    def make(version="1", table=START, files=None, folder=None):
        contents = {
            "pyproject.toml": f"[project]\nname = 'notes'\nversion = '1'\n[tool.crewline.deploy]\n{table}",
            "notes.py": Path(notes_app.__file__).read_text(),
            "test_notes.py": "import notes\ndef test_it():\n    assert notes.Handler\n",
            "VERSION": version,
        }
        return write_files(folder or tmp_path / f"project{next(numbers)}", contents | (files or {}))

    return make


def check(parameters):
    for target in parameters["targets"]:
        try:
            httpx.get(target, trust_env=False).raise_for_status()
        except httpx.HTTPError as error:
            return SkillError("VERIFY_FAILED", str(error).splitlines()[0])
    return {}


@pytest.fixture
def deploy(home):
    """Runs deployer/deploy with a real build. The tests count as passed, and verify is one real request."""
    keys, builds = itertools.count(), {}

    async def deploy(folder, parameters=None, calls=None, **options):
        if folder not in builds:
            report = {"security/dependency-check": {"issues": [], "summary": ""}}
            builds[folder] = (await run_skill(agent, "build", workspace=folder, calls=report)).result
        answers = {
            "tester/test": {"tests_passed": 1},
            "deployer/build": builds[folder],
            "deployer/verify": check,
        }
        return await run_skill(
            agent,
            "deploy",
            {"source": "/src/notes", **(parameters or {})},
            workspace=folder,
            calls=answers | (calls or {}),
            **{"idempotency_key": f"run{next(keys)}", **options},
        )

    return deploy


@pytest.fixture
def ask():
    def ask(url, note=None):
        method = "POST" if note else "GET"
        return httpx.request(method, f"{url}/{note or ''}", trust_env=False, timeout=60).json()

    return ask


@pytest.fixture
def failure():
    async def failure(work):
        with pytest.raises(SkillError) as caught:
            await work
        return caught.value

    return failure
