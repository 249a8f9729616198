"""The span and the counts around one attempt."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from opentelemetry import trace

from crewline.config.addresses import split_address
from crewline.orchestrator.attempts import metrics
from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.records import Run
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.core.tokens import MAX_TOKENS
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors
from crewline.transport import telemetry


@dataclass
class Observed:
    ending: metrics.Ending = "cancelled"
    is_attempt: bool = True
    """False if the agent was away, and the step waits for it."""

    def note(self, outcome: inputs.Outcome, *, suspended: bool) -> None:
        if isinstance(outcome, inputs.Succeeded):
            self.ending = "completed"
        elif suspended:
            self.ending = "held"

    def note_tokens(self, charged: int, input_tokens: int, output_tokens: int) -> None:
        counts = {
            telemetry.TOKENS: charged,
            telemetry.INPUT_TOKENS: input_tokens,
            telemetry.OUTPUT_TOKENS: output_tokens,
        }
        trace.get_current_span().set_attributes({key: min(x, MAX_TOKENS) for key, x in counts.items() if x})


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
        telemetry.ATTEMPT: step.attempts if step.resuming else step.attempts + 1,
    }
    if run.session_id:
        attributes[telemetry.CONVERSATION] = run.session_id
    measured, observed = metrics.of(agent), Observed()
    with (
        telemetry.span(f"invoke_agent {agent}", attributes, trace.SpanKind.CLIENT) as span,
        measured.attempting(),
    ):
        try:
            yield observed
        except errors.AgentDraining:
            observed.ending = "handed_back"
            raise
        except errors.CrewlineError as error:
            observed.ending = "failed"
            if observed.is_attempt:
                measured.erred(error.code)
            raise
        finally:
            span.set_attribute(telemetry.OUTCOME, observed.ending)
            if observed.is_attempt:
                measured.ended(step.skill, observed.ending)


def note_address(address: str) -> None:
    """Say where the current attempt goes."""
    if (span := trace.get_current_span()).is_recording():
        host, port = split_address(address)
        span.set_attributes({"server.address": host, "server.port": port})
