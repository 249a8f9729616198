"""The workflows that a test can run as children: files, and stubs in the place of some."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from crewline.files import textfiles
from crewline.orchestrator.workflow.definition import Workflow
from crewline.orchestrator.workflow.registry import WorkflowFile, WorkflowRegistry
from crewline.protocol import limits
from crewline.protocol.payloads import JsonObject

STUB_AGENT = "workflows"
"""A stubbed workflow has one step, which calls the stub `workflows/NAME`."""


class _TakesAnyInputs(Workflow):
    def input_schema(self) -> JsonObject:
        return {"type": "object"}


class Neighbours(Mapping[str, str]):
    """The texts of the workflows beside a file, by name, which a client would send with it. Stubs hide them."""

    def __init__(self, file: Path | None, stubbed: Collection[str]) -> None:
        found = (x for suffix in ("yml", "yaml") for x in file.parent.glob(f"*.{suffix}")) if file else ()
        self.files = {x.stem: x for x in found if x.is_file()}
        self._names = self.files.keys() - set(stubbed)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> str:
        return textfiles.read(self.files[name], limits.YAML_BYTES)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class StubbedWorkflows(WorkflowRegistry):
    """A stub has the inputs of the file that it replaces, if there is one."""

    def __init__(self, home: Path, neighbours: Neighbours, stubbed: Collection[str]) -> None:
        super().__init__(home)
        self._neighbours, self._stubbed = neighbours, stubbed

    def files(self) -> dict[str, str]:
        return dict.fromkeys(self._stubbed, "") | super().files()

    def has_file(self, name: str) -> bool:
        return name in self._neighbours.files or name in super().files()

    async def get(self, name: str) -> WorkflowFile:
        if name not in self._stubbed:
            return await super().get(name)
        real = None
        if name in self._neighbours.files:
            real = await self.parse(self._neighbours[name], f"{name}.yaml")
        elif self.has_file(name):
            real = await super().get(name)
        step = {"skill": f"{STUB_AGENT}/{name}", "with": "${{ inputs }}", "retry": {"attempts": 1}}
        stub = await self.parse(
            json.dumps({"name": name, "steps": {"stub": step}, "output": "${{ steps.stub.result }}"}), name
        )
        if real:
            return replace(stub, workflow=stub.workflow.model_copy(update={"inputs": real.checked().inputs}))
        return replace(
            stub,
            workflow=_TakesAnyInputs.model_construct(stub.workflow.model_fields_set, **dict(stub.workflow)),
        )
