"""Finds how a project's maintainers run its tests, and says what could not be read."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from crewline.protocol.errors import SkillError

from ._project import Project
from ._recipes import Recipe
from ._runners import Runners
from ._tasks import ci_recipes, task_recipes

if TYPE_CHECKING:
    from crewline.sdk import SkillContext

_UNREADABLE_ERRORS = ("ENVIRONMENT_BROKEN", "PROGRAM_NOT_FOUND", "TOOL_TIMEOUT")
_OTHER_PLACES = (
    *(
        "tasks.py",
        "Taskfile.y*ml",
        "justfile",
        "Justfile",
        "*test*.sh",
        "scripts/test*",
        "script/test",
        "bin/test*",
    ),
    *(".github/workflows/*.y*ml", ".gitlab-ci.yml", ".circleci/config.yml", ".travis.yml"),
)
_RUNS_TESTS = re.compile(
    r"(?m)^(?!\s*#|.*\b(?:install|name:)).*?((?:\bpytest|-m unittest|manage\.py test)(?![\w.-]).*)"
)
_MAX_NOTES = 3


async def find_recipe(ctx: SkillContext, project: Project, trusted: bool) -> tuple[Recipe | None, list[str]]:
    """The first recipe that runs tests, or else tox's or nox's for what it installs, and notes for the user."""
    runners, notes, fallback = Runners(ctx, project, trusted), [], None
    for ask in (runners.tox, runners.nox, runners.make):
        try:
            recipe = await ask()
        except SkillError as error:
            if error.code not in _UNREADABLE_ERRORS:
                raise
            told = (
                error.message
                if " was not " in error.message[:40]
                else f"{ask.__name__} was not asked: {error.message}"
            )
            notes.append(" ".join(told.split())[:400])
            continue
        if recipe and recipe.tests:
            return recipe, notes if fallback is None else []
        if recipe and recipe.steps:
            shown = "; ".join(map(str, recipe.steps[-3:]))[:300]
            notes.append(f"{recipe.listing} was not followed: no test command was recognised in `{shown}`.")
        if recipe and recipe.is_isolated:
            fallback = fallback or recipe
    if recipe := await asyncio.to_thread(_written_recipe, project):
        return recipe, []
    return fallback, notes + await asyncio.to_thread(lambda: list(_unfollowed_commands(project))[:_MAX_NOTES])


def _written_recipe(project: Project) -> Recipe | None:
    """CI that runs the tests in several ways does not tell which is the usual one."""
    if task := next((x for x in task_recipes(project) if x.tests), None):
        return task
    jobs = [job for job in ci_recipes(project) if job.tests]
    return jobs[0] if len({str(test) for job in jobs for test in job.tests}) == 1 else None


def _unfollowed_commands(project: Project) -> Iterator[str]:
    for name in project.files.matching(*_OTHER_PLACES):
        if found := _RUNS_TESTS.search(project.files.text(name)):
            yield f"{name} was not followed. It has: {found[1].strip()[:200]}"
