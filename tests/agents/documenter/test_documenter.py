import re

import pytest

from crewline.agents import designer, documenter, projector
from crewline.agents.developer.census import take_census
from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import read_spec
from crewline.sdk.testing import run_skill


@pytest.fixture
async def results(tmp_path):
    brief = {"request": "A CRM with Stripe billing", "name": "[a](b) <i>"}
    design = await run_skill(designer.agent, "design", brief, workspace=tmp_path)
    plan = await run_skill(projector.agent, "plan", {"name": "X", "project_type": "crm"}, workspace=tmp_path)
    folder = tmp_path / "solution/mvp"
    census = take_census(folder, write_project(read_spec(tmp_path), folder))
    return {
        "design": design.result,
        "plan": plan.result,
        "build": census.model_dump() | {"path": "solution/mvp", "start_command": "uv run start.py"},
        "tests": {"tests_passed": 7, "tests_failed": 2, "tests_skipped": 1, "coverage": 61.25, "other": 1},
    }


async def test_documents_are_true_to_the_results(tmp_path, results):
    outcome = await run_skill(documenter.agent, "document", results, workspace=tmp_path)
    readme, api, changelog = ((tmp_path / path).read_text() for path in outcome.result["files"])

    assert readme.startswith("# \\[a\\](b) \\<i\\>\n")
    assert "| Tests | 7 passed, 2 failed, 1 skipped; 61.2% coverage |" in readme
    assert "Stripe billing" in readme
    assert "Stripe billing" in changelog
    assert len(re.findall(r"^\| `[A-Z]+ /", api, re.MULTILINE)) == results["build"]["endpoints"]
    links = re.findall(r"[^\\]\]\((?!http)([^)]+)\)", readme)
    assert links
    assert [link for link in links if not (tmp_path / link).is_file()] == []


async def test_coverage_that_was_not_measured_is_said_to_be_so(tmp_path, results):
    results["tests"]["coverage"] = None
    await run_skill(documenter.agent, "document", results, workspace=tmp_path)
    assert "coverage was not measured" in (tmp_path / "README.md").read_text()
