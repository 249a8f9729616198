"""Test a skill or a workflow in a few lines. Agents are served on loopback ports, and called as in a real run."""

from __future__ import annotations

import importlib.util
import os
import secrets
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crewline.config.settings import Settings
from crewline.files import folders
from crewline.files.writing import FolderWriter
from crewline.protocol import errors, messages, payloads, status, values
from crewline.protocol.names import DESCRIBE_SKILLS
from crewline.protocol.snapshots import Files
from crewline.sdk import _under_test
from crewline.sdk._agent import Agent
from crewline.sdk.stand_in import (
    Callee,
    StandIn,
    StreamedTexts,
    Transcript,
    Unscripted,
    describe_scripted,
    exchange,
    subject_of,
)
from crewline.transport import channels
from crewline.v1 import agent_pb2, values_pb2
from crewline.v1.agent_pb2 import AgentMessage

if TYPE_CHECKING:
    from crewline.model.scripted import ScriptedModel as ScriptedModel
    from crewline.orchestrator.testing.outcome import WorkflowOutcome

__all__ = ["Outcome", "run_skill", "run_workflow"]


def __getattr__(name: str) -> Any:
    """Import ScriptedModel only when it is asked for. It needs pydantic-ai, which is slow to import and optional."""
    if name != "ScriptedModel":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if importlib.util.find_spec("pydantic_ai") is None:
        raise ImportError("ScriptedModel needs the extra `model` of crewline-sdk")
    from crewline.model.scripted import ScriptedModel

    return ScriptedModel


@dataclass
class Outcome:
    """What a skill returned, and all that it said on the way."""

    result: Any = None
    gaps: list[str] = field(default_factory=list)
    context_updates: dict[str, Any] = field(default_factory=dict)
    progress: list[tuple[float, str]] = field(default_factory=list)
    partial_results: list[Any] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    """The streamed texts that ended and were not discarded."""
    logs: list[str] = field(default_factory=list)
    checkpoints: list[Any] = field(default_factory=list)
    named_checkpoints: dict[str, Any] = field(default_factory=dict)
    """The last state under each name, as the next attempt would get it."""
    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    approvals: list[str] = field(default_factory=list)
    """Each question that a person would have had to answer."""
    waits: list[tuple[str, Any]] = field(default_factory=list)
    """The kind (sleep, sleep_until, signal, question or workflow) and the subject of each, as in ("sleep", 600)."""
    tokens_used: int = 0


async def run_skill(
    agent: Agent,
    skill: str,
    parameters: Any = None,
    *,
    workspace: Path | None = None,
    context: Mapping[str, Any] | None = None,
    calls: Mapping[str, Any] | None = None,
    signals: Mapping[str, Any] | None = None,
    answers: Mapping[str, Any] | None = None,
    workflows: Mapping[str, Any] | None = None,
    checkpoint: Any = None,
    named_checkpoints: Mapping[str, Any] | None = None,
    attempt: int = 1,
    idempotency_key: str = "",
    approve: bool | Collection[str] = True,
    token_budget: int = 2**63 - 1,
    timeout: float = 300,
) -> Outcome:
    """Run one attempt, and return its outcome or raise its SkillError.

    The skill gets a copy of `workspace`, and its changes are written back if it succeeds. `calls` answers
    nested calls: for each "agent/skill" a result, a SkillError, or a function, which may be async, from the
    parameters to either. `approve` answers every question, or lists the keys of those that are approved.

    Sleeps end at once. `workflows` answers child workflows as `calls` does. `signals` has a value for each name,
    and `answers` for each question or its key; a function there is called with nothing, once for each wait.
    """
    recorder = _Recorder()
    root = (workspace or Path()).resolve()
    scripts = {"signal": signals or {}, "question": answers or {}, "workflow": workflows or {}}
    stand_in = StandIn(
        run_id="test",
        step_id=skill,
        context=values.encode_input(context or {}, "context"),
        folder=root,
        files=_list_files(root) if workspace else {},
        call=lambda call: _answer_call(call, calls or {}),
        wait=lambda wait: _answer_wait(wait, scripts),
        approves=lambda question: _is_approved(question.key, approve),
        tokens_left=token_budget,
    )
    given = values.encode_input({} if parameters is None else parameters, "parameters")
    message = stand_in.request(skill, given, idempotency_key or f"test/{skill}", attempt)
    message.request.checkpoint.CopyFrom(values.encode_input(checkpoint, "checkpoint"))
    for name, state in (named_checkpoints or {}).items():
        message.request.named_checkpoints[name].CopyFrom(values.encode_input(state, "checkpoint"))
        recorder.outcome.named_checkpoints[name] = payloads.unwrap(message.request.named_checkpoints[name])

    async with _serving(agent) as callee:
        await exchange(callee, message, timeout, recorder, stand_in.answer)
    if not recorder.succeeded:
        raise _failure(recorder, skill, timeout)
    if workspace:
        writer = FolderWriter(root)
        for chunk in recorder.changes:
            writer.write(chunk)
    return recorder.outcome


async def run_workflow(
    workflow: str | os.PathLike[str],
    inputs: Any = None,
    *,
    home: str | os.PathLike[str] | None = None,
    agents: Iterable[Agent] = (),
    workspace: Path | None = None,
    context: Mapping[str, Any] | None = None,
    calls: Mapping[str, Any] | None = None,
    signals: Mapping[str, Any] | None = None,
    answers: Mapping[str, Any] | None = None,
    workflows: Mapping[str, Any] | None = None,
    approve: bool | Collection[str] | Mapping[str, Any] = True,
    token_budget: int | None = None,
    timeout: float = 300,
) -> WorkflowOutcome:
    """Run a workflow to its end on the orchestrator's own engine, with no database, skipping the time that it waits.

    `workflow` is a file, the name of one in the home's `workflows` folder, or YAML text. Its agents are those in the
    home's crewline.toml and in `agents`. `calls` puts stubs in the place of skills, and `workflows` in the place of
    child workflows. `signals`, `answers` and `approve` answer its waits. Each takes what it does in `run_skill`.

    A run that fails is an outcome too. A faulty file, a stub that does not fit, or a wait with no end is raised.
    """
    if importlib.util.find_spec("crewline.orchestrator") is None:
        raise errors.ConfigurationError(
            "run_workflow needs the orchestrator, which crewline-sdk leaves out. Run this test in an environment "
            "that has the whole `crewline` (`pip install .` in its repository); the agent can keep its own, "
            "with `python =` in crewline.toml. run_skill needs only crewline-sdk."
        )
    # Imported here, so that crewline-sdk works without it, and the tests of a skill do not wait for it.
    from crewline.orchestrator.testing.driver import Trial, run_trial

    source = _under_test.source_of(workflow)
    folder = _under_test.home_of(source, home)
    entries, in_process = _under_test.agents_of(folder, agents)
    root = Path(workspace).resolve(strict=True) if workspace else None
    trial = Trial(
        workflow=source,
        inputs=payloads.decode_object(values.encode_input(inputs or {}, "inputs"), "inputs"),
        context=payloads.decode_object(values.encode_input(context or {}, "context"), "context"),
        home=folder,
        entries=entries,
        in_process=in_process,
        calls=calls or {},
        workflows=workflows or {},
        signals=signals or {},
        answers=answers or {},
        approve=approve,
        workspace=root,
        files=_list_files(root) if root else {},
        token_budget=token_budget,
        timeout=timeout,
    )
    return await run_trial(trial)


@asynccontextmanager
async def _serving(agent: Agent) -> AsyncIterator[Callee]:
    token = secrets.token_hex()
    async with (
        _under_test.serving(agent, token) as address,
        channels.open_channel(address, Settings.model_construct()) as channel,
    ):
        yield Callee(channel, token, agent.name, confirms_stop=True)


def _list_files(root: Path) -> Files:
    paths = [path.relative_to(root).as_posix() for path in root.rglob("*")]
    return {path: entry for path in paths if (entry := folders.inspect(root, path))}


def _answer_call(call: agent_pb2.SkillCall, calls: Mapping[str, Any]) -> Any:
    if call.skill == DESCRIBE_SKILLS and call.skill not in calls:
        return describe_scripted(call, calls)
    if call.skill not in calls:
        return errors.SkillNotFound(f"the test gives no answer for {call.skill}; add it to `calls`")
    answer = calls[call.skill]
    return answer(payloads.unwrap(call.parameters)) if callable(answer) else answer


def _answer_wait(wait: agent_pb2.WaitRequest, scripts: Mapping[str, Mapping[str, Any]]) -> Any:
    kind, subject = subject_of(wait)
    name = wait.key if wait.key in scripts[kind] else subject
    if name not in scripts[kind]:
        raise Unscripted
    answer, arguments = scripts[kind][name], [payloads.unwrap(wait.inputs)] if kind == "workflow" else []
    return answer(*arguments) if callable(answer) else answer


def _is_approved(key: str, approve: bool | Collection[str]) -> bool:
    if isinstance(approve, str):
        return key == approve
    if isinstance(approve, Mapping):
        return approve.get(key) is True
    return key in approve if isinstance(approve, Collection) else approve


def _failure(transcript: Transcript, skill: str, timeout: float) -> Exception:
    if transcript.answer:
        return status.from_message(transcript.answer.error)
    if transcript.refusal:
        return status.from_rpc_error(transcript.refusal) or transcript.refusal
    if transcript.unanswered and transcript.unanswered.HasField("wait"):
        kind, subject = subject_of(transcript.unanswered.wait)
        argument = "answers" if kind == "question" else f"{kind}s"
        return errors.WaitTimeout(
            f"the test gives nothing for the {kind} {subject!r}; add it to `{argument}`"
        )
    if transcript.unanswered:
        return errors.ApprovalRejected(f"rejected: {transcript.unanswered.approval.question}")
    if transcript.closed:
        return errors.SkillExecutionFailed("the skill ended without a result")
    return errors.SkillTimeout(f"{skill} took more than {timeout:g} s")


@dataclass
class _Recorder(Transcript):
    """Fills in an Outcome from the skill's messages."""

    outcome: Outcome = field(default_factory=Outcome)
    streamed: StreamedTexts = field(default_factory=StreamedTexts)
    changes: list[values_pb2.FileChunk] = field(default_factory=list)

    def record(self, message: AgentMessage) -> None:
        super().record(message)
        outcome = self.outcome
        match messages.kind(message):
            case "progress" if message.progress.HasField("text"):
                outcome.texts = self.streamed.add(message.progress.text)
            case "progress" if message.progress.HasField("partial_result"):
                outcome.partial_results.append(payloads.unwrap(message.progress.partial_result))
            case "progress":
                outcome.progress.append((message.progress.percent, message.progress.message))
            case "log":
                outcome.logs += [line.message for line in (message.log, *message.log.following)]
            case "checkpoint" if name := message.checkpoint.name:
                outcome.named_checkpoints[name] = payloads.unwrap(message.checkpoint.state)
            case "checkpoint":
                outcome.checkpoints.append(payloads.unwrap(message.checkpoint.state))
            case "file":
                self.changes.append(message.file)
            case "call" if message.call.skill != DESCRIBE_SKILLS:
                outcome.calls.append((message.call.skill, payloads.unwrap(message.call.parameters)))
            case "wait":
                outcome.waits.append(subject_of(message.wait))
            case "approval" if not (message.approval.once and message.approval.question in outcome.approvals):
                outcome.approvals.append(message.approval.question)
            case "response":
                outcome.result = payloads.unwrap(message.response.result)
                outcome.tokens_used = message.response.metadata.tokens_used
                outcome.gaps = list(message.response.gaps)
                outcome.context_updates = payloads.unwrap(message.response.context_updates)
