"""What a step or a run waits for, as the API's message."""

from __future__ import annotations

import time

from google.protobuf.timestamp_pb2 import Timestamp

from crewline.orchestrator.api.fields import timestamp
from crewline.orchestrator.core import family, waits
from crewline.orchestrator.core.records import Run
from crewline.orchestrator.core.step import Phase, Step
from crewline.orchestrator.store.open_waits import why_held
from crewline.protocol import payloads
from crewline.v1.run_pb2 import Wait


def of_step(step: Step) -> Wait | None:
    match step.wait:
        case None:
            return None
        case waits.Approval() as x:
            return Wait(kind=x.kind, message=x.question, id=x.id, key=x.key, until=_time(x.until))
        case (waits.Question() as asked) | waits.Child(
            report=family.Report(question=family.OpenQuestion() as asked)
        ):
            message = Wait(
                kind=asked.kind, message=asked.question, id=asked.id, key=asked.key, until=_time(asked.until)
            )
            if asked.kind == "answer":
                message.schema.CopyFrom(payloads.wrap(asked.schema or {}))
            return message
        case waits.Signal() as x:
            schema = payloads.wrap(x.schema or {})
            return Wait(
                kind=x.kind,
                message=f"the signal {x.shown_name}",
                key=x.shown_name,
                until=_time(x.until),
                schema=schema,
            )
        case waits.Child() as x:
            return Wait(kind="children", message=f"the run {x.run_id}", until=_time(x.until))
        case other:
            until = other.until if isinstance(other, waits.Timer | waits.Agent) else None
            return Wait(kind=other.kind, message=_words(step), until=_time(until))


def of_run(run: Run) -> Wait | None:
    if run.held_for_repair and run.error:
        return Wait(kind="repair", message=why_held(run))
    place = run.place
    if place and run.ending is None and (place.status != "held" or place.start_at > time.time()):
        return Wait(kind="limit", message="its turn under the workflow's limit", until=_time(place.start_at))
    return None


def _words(step: Step) -> str:
    agent = step.skill.partition("/")[0]
    match step.wait:
        case waits.Timer():
            return (
                "the end of its sleep" if step.phase is Phase.WAITING else "the delay before its next attempt"
            )
        case waits.Agent(until=None):
            return f"a free slot at {agent}"
        case waits.Agent(reason=reason):
            return f"the return of {agent}: {reason}"
        case waits.Children(step_id=step_id):
            return step_id or ("its items" if step.phase is Phase.EXPANDED else "its nested calls")
        case waits.Budget(tokens=tokens):
            return f"{tokens:,} tokens"
    return "the end of the run's pause"


def _time(seconds: float | None) -> Timestamp | None:
    return timestamp(seconds) if seconds else None
