"""The developer/implement skill.

It keeps no state of its own. After a pause or a crash it starts over, and the model's finished responses and the
finished calls are replayed.
"""

from __future__ import annotations

import asyncio
from pathlib import Path

from crewline import model, pyenv
from crewline.files import folders
from crewline.sdk import SkillContext, SkillError

from . import _installation, _privacy, _prompts
from ._draft import Draft
from ._guard import Guard
from ._models import Nothing, Params, Result, Round, Setting
from ._tools import Tools
from ._trials import Trial, Trials
from ._verdict import find_fault, gained_tests, named

_MAX_REQUESTS = 40
_MAX_LISTED = 100
_MAX_SUMMARY_LENGTH = 2000


async def implement(params: Params, ctx: SkillContext) -> Result:
    """Have a model implement a described feature or fix in a Python project, with tests that Tester runs.

    Needs a model. Existing tests stay as they are, and missing packages go to Recovery.
    """
    async with model.session(ctx) as chat:
        disclosure = await asyncio.to_thread(model.Disclosure, ctx.workspace)
        async with _privacy.set_aside(ctx.workspace, disclosure) as hidden:
            work = await asyncio.to_thread(_Work, params, ctx, chat, disclosure)
            try:
                await work.run(hidden)
            except SkillError as error:
                if work.began and not error.retryable:
                    error.details["keep_files"] = True
                    error.result, error.recovery_possible = await asyncio.to_thread(work.result), False
                raise
            return await asyncio.to_thread(work.result)


async def which_model(params: Nothing, ctx: SkillContext) -> Setting:
    """Name the model that Developer is set to use, without calling it."""
    return Setting(model=model.name())


class _Work:
    """One call of the skill: a baseline run of the tests, then rounds of editing and testing."""

    def __init__(
        self, params: Params, ctx: SkillContext, chat: model.Chat, disclosure: model.Disclosure
    ) -> None:
        self.began = False
        self._params, self._ctx, self._chat = params, ctx, chat
        self._project = pyenv.read_project(pyenv.find_project(ctx.workspace, params.path), ctx.workspace)
        self._draft = Draft(self._project.folder)
        self._guard = Guard(self._project, self._draft)
        self._tools = Tools(self._draft, disclosure, self._guard.check_write)
        self._trials = Trials(ctx, self._project, self._draft)
        self._first_files = _digests(ctx.workspace)
        self._secrets = _privacy.secret_words(ctx.workspace)
        self._baseline = self._trial = Trial()
        self._rounds: list[Round] = []
        self._summary = ""

    async def run(self, hidden: list[str]) -> None:
        ctx, max_rounds = self._ctx, self._params.rounds
        if hidden:
            await ctx.log(f"The tests run without these private files: {named(hidden)}")
        await ctx.progress(0, "running the tests before any change")
        self._baseline = baseline = await self._trials.run_and_recover()
        if baseline.error and baseline.error.code == "ENVIRONMENT_BROKEN":
            raise baseline.error
        self.began, report = True, _prompts.before(baseline)
        for number in range(1, max_rounds + 1):
            await ctx.progress(
                100 * number / (max_rounds + 1), f"round {number} of at most {max_rounds}: asking the model"
            )
            await self._ask(number, report)
            fault = await self._judge()
            self._rounds.append(
                Round(outcome=fault.code, message=fault.message) if fault else Round(outcome="PASSED")
            )
            if fault is None:
                return await self._report_caveats()
            await ctx.log(f"Round {number}: {fault.code}: {fault.message}")
            report = _prompts.after(fault)
        # An approved build would otherwise make `runs retry` replay the rounds that failed.
        await self._chat.forget()
        assert fault
        raise fault

    def result(self) -> Result:
        before, now, tests = self._first_files, _digests(self._ctx.workspace), self._trial.result
        return Result(
            changed_files=sorted(path for path in before | now if before.get(path) != now.get(path)),
            tests=tests and {key: value for key, value in tests.items() if key != "junit"},
            new_tests=sorted(gained_tests(self._baseline, self._trial))[:_MAX_LISTED],
            revised_tests=sorted(self._guard.revised),
            dependencies=self._trials.repairs,
            rounds=self._rounds,
            model=self._chat.name,
            model_summary=self._summary[:_MAX_SUMMARY_LENGTH],
        )

    async def _ask(self, number: int, report: str) -> None:
        files = await asyncio.to_thread(self._tools.list_files)
        report = _privacy.without_secrets(report, self._secrets)
        self._summary = await self._chat.ask(
            f"round {number}",
            _prompts.INSTRUCTIONS,
            _prompts.prompt(self._params.request, files, self._baseline, self._draft.changed, report),
            output=str,
            tools=self._tools.functions,
            max_requests=_MAX_REQUESTS,
        )

    async def _judge(self) -> SkillError | None:
        changed, self._trial = self._draft.changed, Trial()
        if all(map(self._guard.is_test, changed)):
            return SkillError(
                "CHANGE_MISSING", f"The model changed {'only tests' if changed else 'nothing'}."
            )
        if inputs := set(changed) & await asyncio.to_thread(_installation.build_inputs, self._project):
            await self._ctx.require_approval(
                f"The model changed {named(inputs)}, which the project's build runs or reads. A build can have any"
                " package downloaded. Build the project in the sandbox?",
                key="build",
                once=True,
            )
        self._guard.note_trial()
        self._trial = await self._trials.run_and_recover()
        return await find_fault(self._baseline, self._trial, self._trials, self._draft, self._guard)

    async def _report_caveats(self) -> None:
        if failing := self._trial.failed:
            text = f"These tests failed before the change, and still fail: {named(failing)}."
            await self._ctx.require_approval(
                f"{text} The new tests pass. Accept the change?", key="failing-tests", once=True
            )
            self._ctx.report_gap(text)
        if revised := self._guard.revised:
            self._ctx.report_gap(
                f"The model changed its own tests after they had run. Read them: {named(revised)}."
            )


def _digests(workspace: Path) -> dict[str, str]:
    files = (x for x in workspace.rglob("*") if x.is_file() and not x.is_symlink())
    return {x.relative_to(workspace).as_posix(): folders.digest(x) for x in files}
