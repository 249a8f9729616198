"""Has Tester run the tests, and Recovery declare the packages that they lack."""

from __future__ import annotations

import asyncio
import hashlib
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from crewline import pyenv
from crewline.sdk import SkillContext, SkillError

from . import _installation
from ._draft import Draft

# What an edit can cause, and so repair. Any other error ends the skill.
_REPAIRABLE = {"TESTS_FAILED", "NO_TESTS", "COVERAGE_TOO_LOW", "DEPENDENCY_ERROR", "ENVIRONMENT_BROKEN"}
_MAX_RECOVERIES = 5


@dataclass(frozen=True)
class Trial:
    """One answer of Tester's. Tests are named as in its JUnit report."""

    result: dict[str, Any] | None = None
    error: SkillError | None = None
    passed: frozenset[str] = field(default_factory=frozenset)
    failed: frozenset[str] = field(default_factory=frozenset)
    skipped: frozenset[str] = field(default_factory=frozenset)

    @classmethod
    def of(cls, result: dict[str, Any] | None, error: SkillError | None = None) -> Trial:
        if result is None:
            return cls(None, error)
        if result["junit"] is None:
            raise SkillError("LIMIT_EXCEEDED", "The tests' report is over 8 MiB, so they cannot be compared.")
        names: dict[str, set[str]] = {"passed": set(), "failure": set(), "error": set(), "skipped": set()}
        for case in ElementTree.fromstring(result["junit"]).iter("testcase"):
            name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
            names[case[0].tag if len(case) else "passed"].add(name)
        failed = frozenset(names["failure"] | names["error"])
        return cls(result, error, frozenset(names["passed"] - failed), failed, frozenset(names["skipped"]))


class Trials:
    """Runs the tests on the draft's files, and refuses to if the draft has changed what is installed."""

    def __init__(self, ctx: SkillContext, project: pyenv.Project, draft: Draft) -> None:
        self.path = project.folder.relative_to(ctx.workspace).as_posix()
        self.repairs: list[str] = []
        self._ctx = ctx
        self._draft = draft
        self._fingerprint = _installation.fingerprint(project)

    @property
    def _key(self) -> str:
        """Ties an answer to its files, so that a replay cannot take it for that of others."""
        return hashlib.sha256(repr([self._draft.contents, self.repairs]).encode()).hexdigest()

    async def run(self, purpose: str = "") -> Trial:
        if purpose:
            await self._ctx.log(purpose)
        if await self._read_fingerprint() != self._fingerprint:
            fix = "Undo the change to the lists of dependencies. To use a package, just import it."
            return Trial(
                error=SkillError("CHANGE_REFUSED", "The change alters what is installed.", suggested_fix=fix)
            )
        try:
            return Trial.of(await self._ctx.call("tester/test", {"path": self.path}, key=self._key))
        except SkillError as error:
            if error.code not in _REPAIRABLE:
                raise
            return Trial.of(error.result, error)

    async def run_and_recover(self) -> Trial:
        trial = await self.run()
        for _ in range(_MAX_RECOVERIES):
            if not (
                trial.error and trial.error.code == "DEPENDENCY_ERROR" and await self._recover(trial.error)
            ):
                break
            trial = await self.run()
        return trial

    async def _recover(self, error: SkillError) -> bool:
        facts = {"code": error.code, "message": error.message, "details": error.details}
        try:
            verdict = await self._ctx.call("recovery/recover", {"error": facts}, key=self._key)
        except SkillError as refusal:
            if refusal.code != "APPROVAL_REJECTED":
                raise
            error.suggested_fix = "Installing it was refused, so do without it."
            return False
        if verdict["action"] != "retry":
            error.suggested_fix = verdict["suggested_fix"]
            return False
        self.repairs += verdict["changes"]
        self._fingerprint = await self._read_fingerprint()
        return True

    async def _read_fingerprint(self) -> object:
        try:
            project = await asyncio.to_thread(pyenv.read_project, self._draft.folder, self._ctx.workspace)
        except SkillError:
            return None
        return _installation.fingerprint(project)
