"""The span and the counts around one attempt."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from opentelemetry import trace

from crewline.config.addresses import split_address
from crewline.orchestrator.engine import metrics
from crewline.orchestrator.records import Run, Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors
from crewline.transport import telemetry


@dataclass
class Observed:
    held: bool = False
    """The attempt stopped to wait, as against completing."""


@contextmanager
def attempt(run: Run, step: Step) -> Iterator[Observed]:
    agent = agent_of(step.skill)
    attributes: dict[str, str | int] = {
        telemetry.OPERATION: "invoke_agent",
        telemetry.PROVIDER: "crewline",
        telemetry.AGENT: agent,
        telemetry.SKILL: step.skill,
        telemetry.RUN_ID: run.id,
        telemetry.STEP_ID: step.id,
        telemetry.ATTEMPT: step.attempts,
    }
    if run.session_id:
        attributes[telemetry.CONVERSATION] = run.session_id
    measured, observed = metrics.of(agent), Observed()
    ending: metrics.Ending = "cancelled"
    with (
        telemetry.span(f"invoke_agent {agent}", attributes, trace.SpanKind.CLIENT) as span,
        measured.active.track_inprogress(),
    ):
        try:
            yield observed
            ending = "held" if observed.held else "completed"
        except errors.AgentDraining:
            ending = "handed_back"
            raise
        except errors.CrewlineError as error:
            ending = "failed"
            measured.erred(error.code)
            raise
        finally:
            span.set_attribute(telemetry.OUTCOME, ending)
            measured.ended(step.skill, ending)


def note_address(address: str) -> None:
    """Say where the current attempt goes."""
    host, port = split_address(address)
    trace.get_current_span().set_attributes({"server.address": host, "server.port": port})
