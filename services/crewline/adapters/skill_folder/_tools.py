"""The tools that the model has while it follows a skill. Their docstrings are sent to it.

Each use is a `ctx.step`, even a read. After a crash the workspace is as the last step left it, so a tool that ran
again could give another answer than the one that the model's saved responses rest on.
"""

from __future__ import annotations

import asyncio
import hashlib
import inspect
import re
from collections.abc import Awaitable, Callable
from typing import Any

from crewline.config.configuration import AgentEntry
from crewline.protocol.errors import ParameterInvalid
from crewline.sdk import SkillContext

from .._asking import encodable
from ._folder import Folder, Refusal
from ._scripts import SKILL_DIR, Outcome, Scripts

# What skills that were written for other programs call their own folder.
_NAMES_OF_THE_FOLDER = re.compile(r"\{baseDir\}|\$\{(CLAUDE_)?SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b")


def with_skill_dir(text: str) -> str:
    return _NAMES_OF_THE_FOLDER.sub(SKILL_DIR, text)


class Tools:
    """The tools of one conversation. Steps are replayed only for the conversation with the same `identity`."""

    def __init__(
        self, ctx: SkillContext, entry: AgentEntry, skill: Folder, files: Folder, identity: str
    ) -> None:
        self._ctx = ctx
        self._skill = skill
        self._files = files
        self._scripts = Scripts(ctx, entry, skill, files)
        self._has_shell = entry.shell
        self._history = identity
        self._failed_scripts: dict[str, str] = {}
        """Those whose last run failed, each with the account of that."""
        self._gaps: list[str] = []
        self._fault: Exception | None = None

    @property
    def functions(self) -> list[Callable[..., Awaitable[str]]]:
        files: list[Callable[..., Awaitable[str]]] = [self.list_files, self.search_files, self.read_file]
        files += [self.write_file, self.edit_file]
        shell = [self.run_command] if self._has_shell else []
        return [self.read_skill_file, self.run_script, *shell, *files, self.report_gap]

    async def read_skill_file(self, path: str, offset: int = 0) -> str:
        """Read a text file of the skill's own, or list one of its folders. `offset` is a number of characters."""

        def read() -> str:
            inside = _in_skill(path)
            is_folder = (self._skill.root / self._skill.real_path(inside)).is_dir()
            return self._skill.listing(inside) if is_folder else self._skill.read(inside, offset)

        return (await self._step("read_skill_file", [path, offset], read)).text

    async def run_script(self, path: str, arguments: list[str] | None = None, seconds: float = 120) -> str:
        """Run one of the skill's scripts, such as scripts/convert.py, in the folder of the task's files.

        Each argument is one word, with no shell in between. Write $SKILL_DIR/PATH for a file of the skill's.
        """
        script, words = _in_skill(path), [with_skill_dir(word) for word in arguments or ()]

        async def run() -> Outcome:
            return await self._scripts.run_script(script, words, seconds)

        outcome = await self._step("run_script", [script, words, seconds], run)
        self._failed_scripts.pop(script, None)
        if outcome.failure:
            self._failed_scripts[script] = f"{script} {outcome.failure}"
        return outcome.text

    async def run_command(self, command: str, seconds: float = 120) -> str:
        """Run a bash command in the folder of the task's files. The skill's own folder is $SKILL_DIR."""

        async def run() -> Outcome:
            return await self._scripts.run_command(with_skill_dir(command), seconds)

        return (await self._step("run_command", [command, seconds], run)).text

    async def list_files(self, folder: str = ".") -> str:
        """List the task's files in and below a folder."""
        return (await self._step("list_files", [folder], lambda: self._files.listing(folder))).text

    async def search_files(self, text: str, folder: str = ".") -> str:
        """Find the lines of the task's files that hold this text, in any case. It is plain text, and no pattern."""
        return (
            await self._step("search_files", [text, folder], lambda: self._files.search(text, folder))
        ).text

    async def read_file(self, path: str, offset: int = 0) -> str:
        """Read one of the task's text files. `offset` is a number of characters."""
        return (await self._step("read_file", [path, offset], lambda: self._files.read(path, offset))).text

    async def write_file(self, path: str, content: str) -> str:
        """Create a text file among the task's files, or replace all of one."""

        def write() -> Outcome:
            return Outcome(text="Done.", written=[self._files.write(path, content)])

        return (await self._step("write_file", [path, content], write)).text

    async def edit_file(self, path: str, old: str, new: str) -> str:
        """In one of the task's files, replace the text `old`, which must occur exactly once, with `new`."""

        def edit() -> Outcome:
            return Outcome(text="Done.", written=[self._files.edit(path, old, new)])

        return (await self._step("edit_file", [path, old, new], edit)).text

    async def report_gap(self, text: str) -> str:
        """Record, in one sentence, a part of the task that you could not do or could not check."""
        self._gaps.append(text)
        return "Recorded."

    def finish(self) -> None:
        """Call it once the model has answered. It may have passed over a failure, so each is reported here."""
        if self._fault:
            raise self._fault
        for gap in dict.fromkeys([*self._gaps, *self._failed_scripts.values()]):
            self._ctx.report_gap(encodable(gap))

    async def _step(self, tool: str, arguments: list[Any], work: Callable[[], Any]) -> Outcome:
        async def run() -> Outcome:
            try:
                done = await (work() if inspect.iscoroutinefunction(work) else asyncio.to_thread(work))
            except (Refusal, ParameterInvalid, UnicodeError) as refusal:
                done = f"Refused: {refusal}."
            except OSError as error:
                done = f"Refused: {error.strerror}."
            outcome: Outcome = done if isinstance(done, Outcome) else Outcome(text=done)
            return outcome.model_copy(update={"text": encodable(outcome.text)})

        # A step is named by all that came before it. So if a model that is asked anew takes another path, it is
        # given no outcome from the old one.
        self._history = hashlib.sha256(ascii([self._history, tool, arguments]).encode()).hexdigest()[:24]
        # The model is told of an exception, and goes on. But a step that was not saved may have left the workspace
        # in any state, so no later one may save it, and the attempt must fail.
        if self._fault:
            raise self._fault
        try:
            outcome = await self._ctx.step(f"{tool} {self._history}", run)
        except Exception as error:
            self._fault = error
            raise
        self._files.own.update(outcome.written)
        self._gaps += outcome.gaps
        return outcome


def _in_skill(path: str) -> str:
    return with_skill_dir(path).replace(SKILL_DIR, ".", 1).removeprefix("./") or "."
