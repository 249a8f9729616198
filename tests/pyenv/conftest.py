import itertools
import json

import pytest
from pydantic import BaseModel

from crewline import pyenv
from crewline.pyenv._local import find_needs
from crewline.sdk import Agent, SkillContext
from crewline.sdk.testing import run_skill
from pyenv.wheelhouse import use_only, write_files

agent = Agent("installer")


class Job(BaseModel):
    code: str = ""


class Done(BaseModel):
    output: str = ""
    shared: str = ""


@agent.skill()
async def python(params: Job, ctx: SkillContext) -> Done:
    """Run Python code in the project's environment."""
    project = await pyenv.load_project(ctx)
    async with pyenv.runtime_environment(ctx, project, with_project=True) as environment:
        result = await environment.run(["python", "-c", params.code])
    return Done(output=(result.stdout + result.stderr).strip(), shared=str(environment.shared))


@agent.skill()
async def lock(params: Job, ctx: SkillContext) -> Done:
    """Write uv.lock."""
    await pyenv.lock(ctx, ctx.workspace)
    return Done()


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    (tmp_path / "wheels").mkdir()
    use_only(monkeypatch, tmp_path / "wheels", tmp_path / "cache")
    return tmp_path / "wheels"


@pytest.fixture
def project(tmp_path):
    numbers = itertools.count()

    def make(*dependencies, more="", files=None):
        name = f"project{next(numbers)}"
        head = f"[project]\nname = '{name}'\nversion = '1'\ndependencies = {json.dumps(dependencies)}\n"
        return write_files(tmp_path / name, {"pyproject.toml": head + more, **(files or {})})

    return make


@pytest.fixture
def run():
    return lambda folder, code="": run_skill(agent, "python", {"code": code}, workspace=folder)


@pytest.fixture
def write_lock():
    return lambda folder: run_skill(agent, "lock", {}, workspace=folder)


@pytest.fixture
def within():
    """Awaits `work(ctx)` inside a skill whose workspace is `folder`."""

    async def within(folder, work):
        host, results = Agent("host"), []

        @host.skill()
        async def do(params: Job, ctx: SkillContext) -> Done:
            """Do the work."""
            results.append(await work(ctx))
            return Done()

        await run_skill(host, "do", {}, workspace=folder)
        return results[0]

    return within


@pytest.fixture
def find(tmp_path, within):
    """The suite of a project with these files, and the third-party packages that it would install."""

    async def find(files, path="."):
        async def work(ctx):
            project = await pyenv.load_project(ctx, path)
            suite = await pyenv.load_suite(ctx, project)
            # The last list holds the tools that make the reports.
            needs = await find_needs(ctx, project, suite.listings[:-1], trusted=False)
            local = [f"<{place.name}>" for place in sorted(needs.local)]
            return suite, " ".join([*needs.third_party.requirements, *local])

        return await within(write_files(tmp_path / "my app", files), work)

    return find
