"""What to run, and on what."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from crewline.client import _workflow_files
from crewline.protocol import payloads, spellings, values
from crewline.protocol.errors import ParameterInvalid, Violation
from crewline.protocol.states import Priority
from crewline.v1 import orchestrator_pb2


@dataclass(frozen=True)
class Job:
    """target: a workflow's name, "agent/skill", or the Path of a workflow file.

    text_parameters: values as a person types them, converted by the target's schema.
    files: a snapshot id from `Client.upload`.
    timeout: seconds for each attempt, when the target is a skill.
    token_budget: the most model tokens that the whole run may spend.
    gaps: what was asked for and is not in this job, to be reported with the run's own.
    labels: texts by which `Client.runs` and `Client.signal` can find the run.
    """

    target: str | Path
    parameters: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    text_parameters: Mapping[str, str] = field(default_factory=dict)
    files: str = ""
    priority: Priority | str = Priority.MEDIUM
    session: str = ""
    context: Mapping[str, Any] = field(default_factory=dict)
    timeout: float | None = None
    token_budget: int | None = None
    gaps: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)


def checked_labels(labels: Mapping[str, str] | None) -> dict[str, str]:
    """Protobuf refuses a label that is not valid text too, but does not say which."""
    given = dict(labels or {})
    payloads.encode(given, "labels")
    if wrong := [
        key for key, value in given.items() if not (isinstance(key, str) and isinstance(value, str))
    ]:
        raise ParameterInvalid.of([Violation(f"labels.{key}", "must be text") for key in wrong])
    return given


def to_message(job: Job) -> orchestrator_pb2.Job:
    payloads.encode(dict(job.text_parameters), "parameters")
    parameters = values.as_input(job.parameters, "parameters")
    message = orchestrator_pb2.Job(
        parameters=payloads.encode(parameters, "parameters"),
        text_parameters=job.text_parameters,
        snapshot_id=job.files,
        priority=Priority(job.priority).wire,
        session_id=job.session,
        token_budget=job.token_budget,
        gaps=job.gaps,
        labels=checked_labels(job.labels),
        context=values.encode_input(job.context, "context"),
    )
    if any(spellings.find(parameters)):
        message.parameters.json = spellings.dump(parameters)
    if isinstance(job.target, Path):
        message.workflow_file.CopyFrom(_workflow_files.read(job.target))
    elif "/" in job.target:
        message.skill = job.target
    else:
        message.workflow = job.target
    if job.timeout is not None:
        message.timeout.FromMicroseconds(int(job.timeout * 1e6))
    return message
