"""Decides how a project's tests are started."""

from __future__ import annotations

import ast
import asyncio
import fnmatch
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ._commands import PYTEST, as_python, as_test_command
from ._django import Site, find_site
from ._listings import Listing
from ._overrides import refuse
from ._project import Project
from ._recipe_search import find_recipe
from ._recipes import Recipe
from ._settings import pytest_settings
from ._shell import Step
from ._sources import imports_of, parse, python_files
from ._test_needs import choose_listings, package_names

if TYPE_CHECKING:
    from crewline.sdk import SkillContext

_CREWLINES_LIST = "Crewline"
_PYTEST_FILES = ("test_*.py", "*_test.py")
# A setting shows that its plug-in is needed, even where only the README says to install it.
_PLUGINS = {"django_settings_module": "pytest-django", "asyncio_mode": "pytest-asyncio"}
_OTHER_FILES = ("tests.py", "test.py", "*_tests.py", "tests_*.py", "test[A-Za-rt-z0-9]*.py")


@dataclass(frozen=True)
class Suite:
    """How a project's tests are run: the command, what comes before it, and the lists to install."""

    # "python", then "-m" and a module or else a script, then its arguments.
    command: list[str]
    folder: Path
    env: dict[str, str]
    # Commands to run first, each with whether it must succeed.
    before: list[tuple[Step, bool]]
    listings: list[Listing]
    # The project's further test commands, which are not run.
    left_out: list[list[str]] = field(default_factory=list)
    # Where the command is declared. Empty if Crewline chose it.
    source: str = ""
    # False where tox or nox leaves the project uninstalled, though it may look like a package.
    installs_project: bool = True
    # The paths of the repository's other packages, once they are installed.
    local: list[str] = field(default_factory=list)
    # What was not read, and how else the run may differ from the maintainers'.
    notes: list[str] = field(default_factory=list)

    @property
    def is_pytest(self) -> bool:
        """Any other command runs unittest's tests, as Django's does."""
        return self.command[:3] == PYTEST

    @property
    def origins(self) -> list[str]:
        """Where the project declares what is installed."""
        return list(
            dict.fromkeys(
                [*(str(x) for x in self.listings if x.lines and x.file != _CREWLINES_LIST), *self.local]
            )
        )


async def load_suite(ctx: SkillContext, project: Project, *, trusted: bool = False) -> Suite:
    """The project's tox, nox or make is asked, in the sandbox. The workspace is left as it was."""
    overrides = project.overrides
    is_complete = overrides.command and overrides.chooses_dependencies
    recipe, notes = (None, []) if is_complete else await find_recipe(ctx, project, trusted)
    suite = await asyncio.to_thread(_decide, project, recipe)
    return suite if overrides.command else replace(suite, notes=notes)


def _decide(project: Project, recipe: Recipe | None) -> Suite:
    overrides, site = project.overrides, find_site(project.files)
    listings = choose_listings(project, recipe)
    names = package_names(project, listings)
    followed = recipe if recipe and recipe.tests and not overrides.command else None
    test = followed.tests[0] if followed else _usual_test(project, site, names)
    command, folder, env = test.words, test.folder, test.env
    before = list(followed.before) if followed else []
    if command == PYTEST and not followed and not overrides.command:
        command = PYTEST + _file_patterns(project)
    is_pytest = command[:3] == PYTEST
    if site and is_pytest and "pytest-django" in names:
        env = _django_variables(project, site) | env
    if project.parent and not project.listings and not project.parent.is_package:
        env = {"PYTHONPATH": str(project.parent.folder)} | env
    if site and site.collects_static and not any("collectstatic" in step.words for step in before):
        before.append(
            Step(["python", os.path.relpath(site.manage, folder), "collectstatic", "--noinput"], folder)
        )
    tools = ["pytest", "pytest-cov"] if is_pytest else ["coverage[toml]"]
    if is_pytest:
        tools += [x for key, x in _PLUGINS.items() if key in pytest_settings(project)]
    return Suite(
        command,
        folder,
        ({} if is_pytest else {"DJANGO_TEST_PROCESSES": "1"}) | env | overrides.env,
        [(Step(x, folder), True) for x in overrides.before] or [(x, False) for x in before],
        [*listings, Listing.of("group", "", _CREWLINES_LIST, tools)],
        [step.words for step in followed.tests[1:]] if followed else [],
        source=str(followed.listing) if followed else "",
        installs_project=not followed or followed.installs_project or any(x.has_project for x in listings),
    )


def _usual_test(project: Project, site: Site | None, names: set[str]) -> Step:
    """The override, or else what a project of this kind is tested with. `names` are the installed packages."""
    if words := project.overrides.command:
        if not (command := as_test_command(words, project.files) or as_python(words)):
            raise refuse("command", "start it with pytest or python, so that its results can be read")
        return Step(command, project.folder)
    if site and "pytest-django" not in names and not (pytest_settings(project) and "pytest" in names):
        return Step(["python", "manage.py", "test"], site.manage.parent)
    if "pytest" not in names and (script := _django_script(project)):
        return Step(["python", script], project.folder)
    return Step(PYTEST, project.folder)


def _django_script(project: Project) -> str | None:
    """A reusable Django app has no site, and configures one in a script."""
    for name in project.files.matching("runtests.py", "run_tests.py", "tests/runtests.py"):
        imports = imports_of(project.folder / name)
        if "django" in imports and "pytest" not in imports:
            return name
    return None


def _django_variables(project: Project, site: Site) -> dict[str, str]:
    """The variable would win over pytest's own setting, so it is set only where that is missing."""
    named = "django_settings_module" in pytest_settings(project) or not site.settings
    return {} if named else {"DJANGO_SETTINGS_MODULE": site.settings, "PYTHONPATH": str(site.manage.parent)}


def _file_patterns(project: Project) -> list[str]:
    """The option that adds the names which unittest finds and pytest does not, if tests bear them."""
    if "python_files" in pytest_settings(project):
        return []
    files = [x for x in python_files(project.folder) if not any(map(x.match, _PYTEST_FILES))]
    more = [
        pattern
        for pattern in _OTHER_FILES
        if any(fnmatch.fnmatchcase(x.name, pattern) and _defines_tests(project.folder / x) for x in files)
    ]
    return ["-o", f"python_files={' '.join([*_PYTEST_FILES, *more])}"] if more else []


def _defines_tests(file: Path) -> bool:
    """A product module may be called test.py too, as werkzeug's is."""
    for node in parse(file).body:
        members = node.body if isinstance(node, ast.ClassDef) and "Test" in _heading(node) else [node]
        functions = (x.name for x in members if isinstance(x, ast.FunctionDef | ast.AsyncFunctionDef))
        if any(name.startswith("test_" if members == [node] else "test") for name in functions):
            return True
    return False


def _heading(node: ast.ClassDef) -> str:
    return " ".join([node.name, *map(ast.unparse, node.bases)])
