"""A history as text."""

import json
import re

from crewline.orchestrator.core import effects, inputs
from crewline.orchestrator.core.records import Event
from simulation.workflows import LARGE


def tell(world):
    lines = []
    for workflow in world.workflows:
        written = workflow.model_dump(exclude_defaults=True, exclude={"output"})
        lines += [f"{name}: {json.dumps(node)}" for name, node in written.pop("steps").items()]
        lines.append(json.dumps(written))
    for life in world.lives.values():
        lines += [f"{life.id}/{step_id}: {script}" for step_id, script in life.scripts.items()]
    lines += [f"{time:9.2f} {run_id[:4]:4} {_line(happening)}" for time, run_id, happening in world.history]
    return "\n".join(lines).replace(LARGE, "<large>")


def _line(happening):
    match happening:
        case str():
            return happening
        case Event():
            return f"    #{happening.sequence} {happening.type} {happening.step_id} {happening.message}"
        case effects.StartJob():
            return f"    -> {type(happening.work).__name__}({happening.step_id!r})"
        case inputs.Done():
            return f"Done({happening.step_id!r}){f': {happening.failure.code}' if happening.failure else ''}"
        case inputs.Idle():
            return f"Idle({happening.step_id!r}, {sorted(happening.request_ids)})"
        case inputs.Retry():
            return f"Retry({happening.plan.inputs}, {happening.context}, {happening.corrections})"
    text = re.sub(r"Payload\(.*?key='\w*'\)", "...", repr(happening))
    text = re.sub(r", \w+=(None|False|''|\[\]|\(\)|\{\})|step_id=|outcome=|failure=", "", text)
    return f"    -> {text}" if isinstance(happening, effects.Effect) else text
