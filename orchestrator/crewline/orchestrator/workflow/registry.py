"""Workflow files: reading one, and the ones that can be started by name."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from crewline.config import yamlfile
from crewline.config.plugins import installed_plugins
from crewline.files import textfiles
from crewline.orchestrator.workflow import checks, key_checks, meaning
from crewline.orchestrator.workflow.definition import (
    Fallback,
    Limit,
    Node,
    Repeat,
    RetryRule,
    Schedule,
    Workflow,
)
from crewline.orchestrator.workflow.expression_checks import Problem
from crewline.orchestrator.workflow.skills import Crew
from crewline.protocol import limits, payloads, spellings, validation
from crewline.protocol.errors import ConfigurationError, NotFound, suggest
from crewline.protocol.payloads import JsonObject

# A parsed file takes dozens of times the memory of its text.
_MAX_CACHED_LENGTH = 32_000
_MAX_CACHED_FILES = 32
_MAX_FAULTS = 50


@dataclass(frozen=True, eq=False)
class WorkflowFile:
    """With `faults`, the workflow lacks the faulty keys, and serves only to find what else is wrong."""

    workflow: Workflow
    document: yamlfile.Document
    faults: tuple[Problem, ...] = ()
    meaning: str = ""
    """A digest of what it does."""

    def checked(
        self,
        crew: Crew | None = None,
        children: Mapping[str, Workflow] | None = None,
        names: Collection[str] = (),
    ) -> Workflow:
        """Refuse the file with all that is wrong in it. Without a crew, only its form is checked.

        `children` is what `children_of` found, and `names` are suggested in place of a child that it did not find.
        """
        typed = self.document.spellings
        found = checks.find_problems(self.workflow, crew, typed, children or {}, names) if crew else ()
        if problems := [*self.faults, *found]:
            raise self.document.refuse(checks.worded(problems))
        return self.workflow


def read_workflow(text: str, source: str) -> WorkflowFile:
    document = yamlfile.load(text, source)
    if document.pasted:
        raise document.refuse([])
    if not isinstance(document.data, dict):
        raise document.refuse([((), "a workflow is a mapping with `name` and `steps`")])
    payloads.encode(document.data, source)
    spellings.restore(document.data, document.spellings.items())
    if isinstance(steps := document.data.get("steps"), dict):
        limits.STEPS.check(len(steps), source)
    of_keys = dict(islice(key_checks.find_problems(document.data), _MAX_FAULTS))
    try:
        workflow = Workflow.model_validate(document.data)
        return WorkflowFile(workflow, document, tuple(of_keys.items()), meaning.digest(workflow))
    except ValidationError as error:
        found = validation.problems(error, Workflow, Node, Fallback, RetryRule, Repeat, Limit, Schedule)
    faults = [fault for fault in found[:_MAX_FAULTS] if fault[0] not in of_keys]
    for index, (location, fault) in enumerate(faults):
        if document.spellings.get(location) == "" and not fault.startswith("unknown key"):
            faults[index] = location, key_checks.NO_VALUE
    rest = {"name": ""} | _without(document.data, [location for location, _ in found])
    faults += of_keys.items()
    try:
        return WorkflowFile(Workflow.model_validate(rest), document, tuple(faults))
    except ValidationError:
        raise document.refuse(checks.worded(faults)) from None


def _without(data: JsonObject, locations: list[yamlfile.Location]) -> JsonObject:
    """A copy less each location, or less the key that holds it where it lies within a list."""
    kept = {}
    for key, value in data.items():
        inner = [location[1:] for location in locations if location[:1] == (key,)]
        if not inner:
            kept[key] = value
        elif isinstance(value, dict) and all(rest and isinstance(rest[0], str) for rest in inner):
            kept[key] = _without(value, inner)
    return kept


class WorkflowRegistry:
    """The plug-ins' workflows and the home's, each known by its file's name. Files are read at each use.

    A file in the home takes the place of a plug-in's workflow of that name.
    """

    def __init__(self, home: Path) -> None:
        self._home = home
        self._from_plugins = _plugin_workflows()
        self._parsed: dict[tuple[str, str], WorkflowFile] = {}

    def names(self) -> list[str]:
        return sorted(self.files())

    async def get(self, name: str) -> WorkflowFile:
        files = self.files()
        if name not in files:
            raise NotFound(f"unknown workflow {name!r}{suggest(name, files)}")
        file = Path(files[name])
        return await self.parse(textfiles.read(file, limits.YAML_BYTES), file.name)

    async def children_of(self, file: WorkflowFile, given: Mapping[str, str]) -> dict[str, WorkflowFile]:
        """The workflows that a file's steps run, directly or through others. The texts in `given` come first.

        One that is unknown is left out, for `checked` to report with the other faults of the file that names it.
        """
        found: dict[str, WorkflowFile] = {}
        deepest: dict[str, int] = {}

        async def visit(parent: WorkflowFile, chain: list[str]) -> None:
            for step, node in parent.workflow.child_steps().items():
                name = node.workflow
                if fault := _nesting_fault(chain, name):
                    raise parent.document.refuse(checks.worded([(("steps", step, "workflow"), fault)]))
                if name in given and name not in found:
                    found[name] = await self.parse(given[name], f"{name}.yaml")
                elif name not in found and name in self.files():
                    found[name] = await self.get(name)
                # A workflow is visited again only by a longer way, which may nest too deep.
                if name in found and deepest.get(name, -1) < len(chain):
                    deepest[name] = len(chain)
                    await visit(found[name], [*chain, name])

        await visit(file, [])
        return found

    async def parse(self, text: str, source: str) -> WorkflowFile:
        """The texts that were used last are not parsed again."""
        file = self._parsed.pop((text, source), None) or await asyncio.to_thread(read_workflow, text, source)
        if len(text) <= _MAX_CACHED_LENGTH:
            self._parsed[text, source] = file
            if len(self._parsed) > _MAX_CACHED_FILES:
                del self._parsed[next(iter(self._parsed))]
        return file

    def files(self) -> dict[str, str]:
        """The path of each workflow's file, by its name."""
        return self._from_plugins | _workflow_files(self._home)


def _nesting_fault(chain: list[str], name: str) -> str:
    """Why the last of a chain of child workflows may not run this one, or an empty string."""
    if name in chain:
        return f"workflows include each other in a cycle: {' -> '.join([*chain[chain.index(name) :], name])}"
    if len(chain) >= limits.WORKFLOW_NESTING.value:
        return limits.WORKFLOW_NESTING.exceeded(name).message
    return ""


def _plugin_workflows() -> dict[str, str]:
    files: dict[str, str] = {}
    for plugin in installed_plugins():
        for name, file in _workflow_files(plugin.folder).items():
            if name in files:
                raise ConfigurationError(
                    f"two plug-ins have a workflow named {name}: {files[name]} and {file}",
                    suggested_fix="Uninstall one of them.",
                )
            files[name] = file
    return files


def _workflow_files(parent: Path) -> dict[str, str]:
    """The paths of the files in this folder's `workflows`, by the workflows' names."""
    folder = f"{parent}/workflows"
    try:
        # Not Path.iterdir(): this runs for each start of a run, and a Path for each file costs ten times as much.
        names = sorted(os.listdir(folder))  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return {
        name.rpartition(".")[0]: f"{folder}/{name}"
        for name in names
        if name.endswith((".yaml", ".yml")) and not name.startswith(".")
    }
