"""Runs a skill's script in the sandbox, on the run's files, and gives a plain account of how that went."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic import BaseModel

from crewline.config.configuration import AgentEntry
from crewline.files import textfiles
from crewline.files.scratch import Scratch
from crewline.protocol.masking import mask
from crewline.sdk import SkillContext, SkillError

from . import _interpreters
from ._folder import PAGE_CHARACTERS, Folder, Refusal
from ._interpreters import Python
from ._withholding import copy_without, withheld

SKILL_DIR = "$SKILL_DIR"
"""What the model calls the skill's folder. The real path may differ in a replay."""

_MAX_PATHS_SHOWN = 50
_MAX_HIDDEN_SHOWN = 5
_MISSING = {
    "the Python module": re.compile(r"No module named '?([\w.]+)"),
    "the Node package": re.compile(r"Cannot find (?:module|package) '([^./'][^']*)'"),
    "the program": re.compile(r": ([\w.+-]{1,100}): command not found$", re.MULTILINE),
}
# These tell how a script ended, or why it could not start. Any other error ends the attempt.
_ENDINGS = ("PROGRAM_NOT_FOUND", "TOOL_TIMEOUT", "OUT_OF_MEMORY", "SANDBOX_FAILED", "ENVIRONMENT_BROKEN")


class Outcome(BaseModel):
    """What a tool did. It is saved as a step's result."""

    text: str
    """For the model."""
    written: list[str] = []
    gaps: list[str] = []
    failure: str = ""
    """Why a script failed, in words that follow its name. Empty if it did not."""


class Scripts:
    """Runs programs for one attempt of one skill."""

    def __init__(self, ctx: SkillContext, entry: AgentEntry, skill: Folder, files: Folder) -> None:
        self._ctx = ctx
        self._entry = entry
        self._skill = skill
        self._files = files

    async def run_script(self, path: str, arguments: list[str], seconds: float) -> Outcome:
        script = self._skill.existing_path(path)
        file = self._skill.root / script
        if reason := (await asyncio.to_thread(self._skill.private_files)).get(script):
            raise Refusal(f"{path} is {reason}")
        language = _interpreters.language_of(file)
        source = textfiles.decode(file.read_bytes()) if language == "python" else ""
        command = [*filter(None, [language]), f"{SKILL_DIR}/{script}", *arguments]
        return await self._run_and_report(script, command, seconds, source)

    async def run_command(self, command: str, seconds: float) -> Outcome:
        # The shell fills in $SKILL_DIR itself, with its own rules for quotes.
        return await self._run_and_report("A command", ["bash", "-c", command], seconds, "", is_shell=True)

    async def _run_and_report(
        self, name: str, command: list[str], seconds: float, source: str, *, is_shell: bool = False
    ) -> Outcome:
        if any("\0" in word for word in command) or not seconds > 0:
            raise Refusal("an argument holds a NUL, or `seconds` is not above 0")
        private = await asyncio.to_thread(self._files.private_files)
        before = await asyncio.to_thread(self._files.versions)
        try:
            exit_code, stdout, stderr = await self._run(command, seconds, source, private, is_shell)
        except SkillError as error:
            if error.code not in _ENDINGS or error.retryable:
                raise
            stdout, stderr = (error.details.get(key, "") for key in ("stdout", "stderr"))
            ending, failure = error.message, f"did not run to its end: {error.message}"
        else:
            ending = f"Exit code {exit_code}."
            last_line = (stderr.strip() or stdout.strip()).rpartition("\n")[2].strip()[:300]
            failure = f"ended with exit code {exit_code}: {last_line}".rstrip(": ") if exit_code else ""
        gaps = [f"Scripts did not see {path}, which is {why}." for path, why in private.items()]
        if len(gaps) > _MAX_HIDDEN_SHOWN:
            gaps = [*gaps[:_MAX_HIDDEN_SHOWN], "Scripts did not see further files that are private."]
        # A script may report a missing package on either stream, and may carry on without it.
        if missing := _missing_dependency(stderr + (f"\n{stdout}" if failure else "")):
            gaps.append(
                f"{name} needs {missing}, which is not installed. {self._advice(missing, source)}".strip()
            )
            ending += f" It needs {missing}, which is not installed, and which you cannot install."
            failure = ""
        after = await asyncio.to_thread(self._files.versions)
        written = [path for path in after if after[path] != before.get(path)]
        parts = {
            "Output": _clipped(stdout),
            "Errors": _clipped(stderr),
            "Files written": _some(written),
            "Files removed": _some([path for path in before if path not in after]),
            "Files that are private, and so hidden from it": _some(list(private)),
        }
        text = "\n".join([ending, *(f"{title}:\n{part}" for title, part in parts.items() if part)])
        return Outcome(text=mask(text), written=written, gaps=gaps, failure=mask(failure))

    async def _run(
        self, command: list[str], seconds: float, source: str, private: dict[str, str], is_shell: bool
    ) -> tuple[int, str, str]:
        async with self._python(source) as python, self._skill_folder() as folder:
            words = command if is_shell else [word.replace(SKILL_DIR, str(folder)) for word in command]
            environment = {
                "PATH": _interpreters.search_path(python),
                "SKILL_DIR": str(folder),
                # Scripts import their neighbours from the skill's top, as in `from scripts.rows import load`.
                "PYTHONPATH": str(folder),
                "PYTHONDONTWRITEBYTECODE": "1",
            }
            with withheld(self._files.root, private):
                result = await self._ctx.run(
                    [python.executable if words[0] == "python" else words[0], *words[1:]],
                    env=environment,
                    read=[folder, *python.folders, *_interpreters.node_files()],
                    timeout=seconds,
                )

        def shown(output: str) -> str:
            return output.replace(str(folder), SKILL_DIR).replace(str(self._files.root), ".")

        return result.exit_code, shown(result.stdout), shown(result.stderr)

    @asynccontextmanager
    async def _python(self, source: str) -> AsyncIterator[Python]:
        if self._entry.install_packages and source:
            from crewline import pyenv

            if (needs := pyenv.ScriptNeeds.of(source)).requirements:
                async with pyenv.script_environment(self._ctx, needs) as (executable, folders):
                    yield Python(executable, folders)
                return
        yield await asyncio.to_thread(_interpreters.named_python, self._entry.python)

    @asynccontextmanager
    async def _skill_folder(self) -> AsyncIterator[Path]:
        if private := await asyncio.to_thread(self._skill.private_files):
            async with Scratch() as scratch:
                yield await asyncio.to_thread(copy_without, self._skill.root, private, scratch)
        else:
            yield self._skill.root

    def _advice(self, missing: str, source: str) -> str:
        if "Python" not in missing:
            return ""
        if "# /// script" in source and not self._entry.install_packages:
            return "It declares its packages: set `install_packages = true` on the agent in crewline.toml."
        if self._entry.python:
            return f"Install it for {self._entry.python}."
        return "Install it in a virtual environment, and name that in the agent's `python` in crewline.toml."


def _missing_dependency(output: str) -> str:
    found = (f"{kind} {match[1]}" for kind, pattern in _MISSING.items() if (match := pattern.search(output)))
    return next(found, "")


def _clipped(output: str) -> str:
    half = PAGE_CHARACTERS // 2
    if len(output := output.rstrip()) <= PAGE_CHARACTERS:
        return output
    return (
        f"{output[:half]}\n[{len(output) - PAGE_CHARACTERS:,} characters are left out here]\n{output[-half:]}"
    )


def _some(paths: Sequence[str]) -> str:
    more = [f"and {len(paths) - _MAX_PATHS_SHOWN:,} more"] if len(paths) > _MAX_PATHS_SHOWN else []
    return "\n".join([*paths[:_MAX_PATHS_SHOWN], *more])
