"""Test commands that a project keeps as lines for a shell: in a task runner's table, a justfile, or GitHub's CI."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

from crewline.config import yamlfile
from crewline.protocol.errors import CrewlineError

from . import _repository
from ._files import Files, strings, table
from ._listings import Listing
from ._project import Project
from ._recipes import Recipe, follow
from ._shell import UNKNOWN, Step, steps_of

_TASK_TABLES = (
    *("poe.tasks", "pdm.scripts", "taskipy.tasks", "rye.scripts"),
    *(f"hatch.envs.{name}.scripts" for name in ("default", "test", "tests")),
)
_JUST_RECIPE = re.compile(r"(?m)^@?tests?(?: [^:\n]*)?:(?!=).*\n((?:[ \t]+.*\n?)+)")
# Where the arguments of whoever runs the task go: Hatch's {args:default}, and just's {{ARGS}}.
_ARGUMENTS = re.compile(r"\{args(?::([^{}]*))?\}|\{\{ *\w*(?:args|flags) *\}\}", re.IGNORECASE)


def task_recipes(project: Project) -> Iterator[Recipe]:
    files = project.files

    def recipe(file: str, script: str, env: dict[str, str]) -> Recipe:
        script = re.sub(r"\{\{.*?\}\}", UNKNOWN, _ARGUMENTS.sub(lambda x: x[1] or "", script))
        empty = Recipe(Listing("file", "task test", file), is_isolated=False)
        return follow(empty, steps_of(script, files.folder, env), files)

    for keys in _TASK_TABLES:
        if task := table(project.tool, *keys.split(".")).get("test"):
            lines = strings(task) + strings([table(task).get(key) for key in ("cmd", "shell")])
            yield recipe("pyproject.toml", "\n".join(lines), _variables(task))
    if lines := strings(table(files.toml("Pipfile"), "scripts").get("test")):
        yield recipe("Pipfile", lines[0], {})
    for name in files.matching("justfile", "Justfile", ".justfile"):
        if found := _JUST_RECIPE.search(files.text(name)):
            yield recipe(name, re.sub(r"(?m)^\s*[@-]*", "", found[1]), {})


def ci_recipes(project: Project) -> Iterator[Recipe]:
    """Those of jobs that need no service beside them, such as a database."""
    for files in (project.files, *_repository.above(project.files)):
        for name in files.matching(".github/workflows/*.y*ml"):
            place = os.path.relpath(files.folder / name, project.folder)
            with contextlib.suppress(CrewlineError):
                workflow = table(yamlfile.load(files.text(name), name).data)
                for title, job in table(workflow, "jobs").items():
                    if not table(job, "services") and not re.match(
                        "(?i)windows|macos", str(table(job).get("runs-on"))
                    ):
                        empty = Recipe(Listing("file", f"job {title}", place), is_isolated=False)
                        yield follow(empty, list(_job_steps(workflow, table(job), files)), project.files)


def _job_steps(workflow: dict[str, Any], job: dict[str, Any], files: Files) -> Iterator[Step]:
    defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
    steps = job.get("steps")
    for step in map(table, steps if isinstance(steps, list) else []):
        folder = files.folder / str((defaults | step).get("working-directory", "."))
        env = _variables(workflow) | _variables(job) | _variables(step)
        if not re.search(r"(?i)== *.(windows|macos)", str(step.get("if"))):
            yield from steps_of("".join(strings(step.get("run"))), folder, env)


def _variables(holder: object) -> dict[str, str]:
    texts = {
        name: str(x).lower() if isinstance(x, bool) else str(x) for name, x in table(holder, "env").items()
    }
    return {name: UNKNOWN if "${{" in text else text for name, text in texts.items() if name.isidentifier()}
