import asyncio
import os
import subprocess
from pathlib import Path

import pytest
import uv

from crewline.agents import designer, developer
from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import catalogue
from crewline.sdk.testing import run_skill
from harness.apps import environment
from harness.browser import Site, chromium, new_page
from harness.building import once, session_folder


def install_crm(workspace):
    brief = {"request": "Create a CRM with customers, products and orders"}
    asyncio.run(run_skill(designer.agent, "design", brief, workspace=workspace))
    build = asyncio.run(run_skill(developer.agent, "develop", {}, workspace=workspace)).result
    folder = workspace / build["path"]
    assert (folder / "uv.lock").is_file()
    assert not (folder / ".venv").exists()
    command = [uv.find_uv_bin(), "run", "--group", "lint", "alembic", "upgrade", "head"]
    subprocess.run(command, cwd=folder, env=environment(), check=True)
    return build


@pytest.fixture(scope="session")
def installed_crm(tmp_path_factory):
    """The CRM's folder, installed from its lock file and migrated, and Developer's result. All workers share it."""
    workspace = session_folder(tmp_path_factory, "crm")
    build = once(workspace.with_suffix(".built"), lambda: install_crm(workspace))
    return workspace / build["path"], build


@pytest.fixture(scope="session")
def app_python(request):
    """A Python that has a generated app's dependencies. Set TEST_APP_PYTHON to skip installing one."""
    if ready := os.environ.get("TEST_APP_PYTHON"):
        return Path(ready)
    return request.getfixturevalue("installed_crm")[0] / ".venv/bin/python"


@pytest.fixture(scope="module")
def site_spec():
    """The spec of `site`. A module overrides this fixture to get another app than the CRM."""
    return catalogue.usual_spec("crm")


@pytest.fixture(scope="module")
def site(site_spec, app_python, tmp_path_factory):
    """A running app, whose records a module's tests share."""
    scratch = tmp_path_factory.mktemp("site")
    write_project(site_spec, scratch / "app")
    with Site(app_python, scratch / "app", scratch) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    # Not for the whole run: Playwright's event loop would be in the way of async tests.
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A tab at desktop width that is not signed in."""
    yield new_page(browser)
    for context in browser.contexts:
        context.close()
