"""Puts the orchestrator's parts together for one test, and takes them down."""

from __future__ import annotations

import asyncio
import re
import secrets
import tempfile
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from crewline.config.configuration import AgentEntry
from crewline.config.settings import Settings
from crewline.files import textfiles
from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.attempts.operator_approvals import matches
from crewline.orchestrator.core.records import Plan, Run
from crewline.orchestrator.core.tokens import MAX_TOKENS
from crewline.orchestrator.service import new_runs
from crewline.orchestrator.service.planner import Arguments, Planner, agents_of
from crewline.orchestrator.service.system_skills import SystemSkills
from crewline.orchestrator.testing import progress
from crewline.orchestrator.testing.agents import StubbedAgents, StubbedRegistry
from crewline.orchestrator.testing.launcher import Launcher, Serve
from crewline.orchestrator.testing.outcome import WorkflowOutcome, outcome_of
from crewline.orchestrator.testing.runs import MemoryRuns
from crewline.orchestrator.testing.script import Script
from crewline.orchestrator.testing.stubs import Stubs
from crewline.orchestrator.testing.workflows import STUB_AGENT, Neighbours, StubbedWorkflows
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors, limits
from crewline.protocol.errors import suggest
from crewline.protocol.names import SKILL
from crewline.protocol.payloads import JsonObject
from crewline.protocol.snapshots import Files
from crewline.protocol.states import State


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The arguments of `run_workflow`, with its files found and its values written as JSON."""

    workflow: Path | str
    """A file, a workflow's name, or its text."""
    inputs: JsonObject
    context: JsonObject
    home: Path
    entries: Mapping[str, AgentEntry]
    in_process: Mapping[str, Serve]
    calls: Mapping[str, Any]
    workflows: Mapping[str, Any]
    signals: Mapping[str, Any]
    answers: Mapping[str, Any]
    approve: bool | Collection[str] | Mapping[str, Any]
    workspace: Path | None
    files: Files
    token_budget: int | None
    timeout: float


async def run_trial(trial: Trial) -> WorkflowOutcome:
    failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    def fail_test(error: BaseException) -> None:
        if not failure.done():
            failure.set_result(error)

    async with AsyncExitStack() as stack:
        # Agents that run as processes get a home of their own, so a test leaves nothing in the project.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crewline-test-")))
        settings = Settings.model_construct(home=home, token=SecretStr(secrets.token_hex()), personal=True)
        calls = {**trial.calls, **{f"{STUB_AGENT}/{name}": x for name, x in trial.workflows.items()}}
        stubs = Stubs(calls, fail_test)
        await stack.enter_async_context(stubs.serving(settings))
        entries, real = _entries(trial, calls)
        launcher = Launcher(
            entries, trial.in_process, settings, await stack.enter_async_context(AsyncExitStack())
        )
        registry = StubbedRegistry(entries, real, stubs, settings, launcher)
        stack.push_async_callback(registry.close)
        neighbours = Neighbours(trial.workflow if isinstance(trial.workflow, Path) else None, trial.workflows)
        workflows = StubbedWorkflows(trial.home, neighbours, trial.workflows)
        planner = Planner(registry, workflows)
        environments = Environments(settings, entries, foreground=False)
        agents = StubbedAgents(registry, environments, SystemSkills(registry, planner).by_name())
        runs = MemoryRuns(planner, agents, trial.workflows)
        stack.push_async_callback(runs.stop)

        async def work() -> None:
            plan = await _plan(trial, planner, neighbours)
            _check_spelling(trial, plan, workflows)
            runs.start(await _record(trial, plan, runs, settings), plan)
            await progress.see_through(runs, Script(trial.signals, trial.answers, trial.approve))

        working = asyncio.create_task(work())
        stack.callback(working.cancel)
        # A stub's fault is raised in place of whatever it has led to.
        working.add_done_callback(lambda task: task.cancelled() or task.exception())
        either: list[asyncio.Future[Any]] = [working, failure]
        await asyncio.wait(either, timeout=trial.timeout, return_when=asyncio.FIRST_COMPLETED)
        if failure.done():
            raise failure.result()
        if not working.done():
            busy = progress.at_work(runs)
            raise errors.SkillTimeout(
                f"the run took more than {trial.timeout:g} s" + (busy and f"; at work: {busy}")
            )
        working.result()
        record = runs.root.run.record
        if trial.workspace and record.state is State.COMPLETED:
            await runs.files.write_changes(trial.workspace, record.first_snapshot, record.snapshot)
        return outcome_of(runs, agents.calls.values())


def _entries(trial: Trial, calls: Collection[str]) -> tuple[dict[str, AgentEntry], set[str]]:
    """Every agent, and the names of those whose own skills can run. A test calls no agent at an `address`."""
    if malformed := [skill for skill in calls if not re.fullmatch(SKILL, skill)]:
        raise errors.ConfigurationError(f"`calls` has {malformed[0]!r}; write it as agent/skill")
    real = {name for name, x in trial.entries.items() if x.is_launched} | trial.in_process.keys()
    unconfigured = AgentEntry.model_construct(may_call=["*"])
    entries = dict.fromkeys([*trial.in_process, *map(agent_of, calls)], unconfigured) | dict(trial.entries)
    for name, entry in entries.items():
        # A pattern that matches no skill stops its agent, and of some agents the test knows only the stubs.
        stubbed = [skill for skill in calls if agent_of(skill) == name]
        guarded = [
            x for x in entry.needs_approval if name in real or any(matches(skill, x) for skill in stubbed)
        ]
        entries[name] = entry.model_copy(update={"address": "", "token_file": "", "needs_approval": guarded})
    return entries, real


async def _plan(trial: Trial, planner: Planner, neighbours: Neighbours) -> Plan:
    workflow, arguments = trial.workflow, Arguments(trial.inputs)
    try:
        if isinstance(workflow, Path):
            text = textfiles.read(workflow, limits.YAML_BYTES)
            return (await planner.written(text, str(workflow), arguments, trial.context, neighbours)).plan
        if ":" in workflow:
            return (await planner.written(workflow, "workflow", arguments, trial.context)).plan
        return (await planner.named(workflow, arguments, trial.context)).plan
    except errors.CrewlineError as error:
        if "unknown agent" in error.message or "unknown workflow" in error.message:
            error.add_note(
                f"The test's home is {trial.home}. Pass another as `home`, "
                "or give what is missing in `agents`, `calls` or `workflows`."
            )
        raise


def _check_spelling(trial: Trial, plan: Plan, workflows: StubbedWorkflows) -> None:
    """A stub may go unused, so that tests can share theirs. But with a misspelt one, the real thing would run."""
    planned = {call.skill for x in (plan, *plan.children.values()) for _, call in x.workflow.calls()}
    callers = [trial.entries[name] for name in agents_of(plan) if name in trial.entries]

    def may_run(skill: str) -> bool:
        return skill in planned or any(entry.allows(skill) for entry in callers)

    known = {*trial.entries, *trial.in_process}
    for agent, _, name in (skill.partition("/") for skill in trial.calls if not may_run(skill)):
        meant = [x for x in known if may_run(f"{x}/{name}") and f"{x}/{name}" not in trial.calls]
        if agent not in known and get_close_matches(agent, meant):
            raise errors.ConfigurationError(f"`calls` has the unknown agent {agent!r}{suggest(agent, meant)}")
    for name in trial.workflows.keys() - plan.children.keys():
        meant = [x for x in plan.children if x not in trial.workflows]
        if get_close_matches(name, meant) and not workflows.has_file(name):
            raise errors.ConfigurationError(
                f"`workflows` has the unknown workflow {name!r}{suggest(name, meant)}"
            )


async def _record(trial: Trial, plan: Plan, runs: MemoryRuns, settings: Settings) -> Run:
    snapshot = await runs.files.upload(trial.workspace, trial.files) if trial.workspace else ""
    record = Run(
        id=secrets.token_hex(8),
        workflow=plan.workflow.name,
        request_id="",
        request_digest="",
        token_budget=min(
            settings.token_budget if trial.token_budget is None else trial.token_budget, MAX_TOKENS
        ),
        size_limit=limits.RUN_SIZE.value,
        started_at=runs.clock.now(),
        first_snapshot=snapshot,
        snapshot=snapshot,
    )
    await new_runs.finish_record(record, plan, {})
    return record
