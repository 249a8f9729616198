import pytest

from crewline.agents.security import agent
from crewline.sdk.testing import run_skill
from pyenv.wheelhouse import use_only, write_files

PROJECT = """\
[project]
name = "shop"
version = "1"
[project.optional-dependencies]
prod = ["{}", "gunicorn"]
docs = ["sphinx==1.0"]
unit-tests = ["pytest==3.0"]
"""
LOCK = 'version = 1\n[[package]]\nname = "django"\nversion = "2.0"\nsource = {registry = "https://pypi.org/simple"}'


@pytest.mark.parametrize(("requirement", "files"), [("Django==2.0", {}), ("Django>=2", {"uv.lock": LOCK})])
async def test_the_pinned_packages_of_an_extra_that_ships_are_looked_up(
    requirement, files, tmp_path, tmp_path_factory, monkeypatch
):
    use_only(monkeypatch, tmp_path_factory.mktemp("wheels"), tmp_path_factory.mktemp("cache"))
    monkeypatch.setenv("CREWLINE_ADVISORY_URL", "off")
    write_files(tmp_path, {"pyproject.toml": PROJECT.format(requirement), "shop.py": "", **files})
    outcome = await run_skill(agent, "dependency-check", workspace=tmp_path)
    assert outcome.result["packages"] == [{"name": "django", "version": "2.0", "vulnerabilities": None}]
    assert outcome.gaps == ["Not checked for known vulnerabilities: django (CREWLINE_ADVISORY_URL is off)."]
