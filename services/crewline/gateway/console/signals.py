"""Sending a signal to a run: one that a step waits for, or one of any name."""

from __future__ import annotations

from starlette.responses import Response

from crewline.client import Run, RunView, State, Step, Wait
from crewline.gateway.console.commands import after_refusal, done, moved_on, run_to_command, status_for
from crewline.gateway.console.rendering import url
from crewline.gateway.console.run_reading import read_step, read_steps
from crewline.gateway.console.schema_form import SchemaForm
from crewline.gateway.console.visit import Visit, page
from crewline.protocol import payloads
from crewline.protocol.errors import CrewlineError, ParameterInvalid
from crewline.protocol.masking import MASK

_MAX_STEPS_READ = 500
_MAX_CHOICES = 8


async def _signal(visit: Visit) -> Response:
    run = await run_to_command(visit)
    # A run that is ending still takes a signal that one of its undos waits for.
    if run.state.ended and not visit.is_post:
        return moved_on(visit, run, "signal")
    working, _ = await read_steps(visit.client, run.run_id, _MAX_STEPS_READ, states=[State.RUNNING])
    # Of the steps that wait for one name, the first gets the signal.
    awaited = dict[str, str]()
    for step in working.steps:
        if (wait := _signal_wait(step)) and len(awaited) < _MAX_CHOICES:
            awaited.setdefault(wait.key, step.id)
    if step_id := visit.query("step"):
        return await _awaited_signal(visit, run, awaited, step_id)
    if awaited and not (visit.is_post or visit.query("other")):
        return visit.redirect(url("runs", run.run_id, "signal", step=next(iter(awaited.values()))))
    return await _show_or_send(visit, run, awaited, None)


def _signal_wait(step: Step) -> Wait | None:
    """A name that holds a secret is shown masked, so it has to be typed."""
    return step.wait if step.wait and step.wait.kind == "signal" and MASK not in step.wait.key else None


async def _awaited_signal(visit: Visit, run: Run, awaited: dict[str, str], step_id: str) -> Response:
    [step] = Run.from_message(await read_step(visit.client, run.run_id, step_id, RunView.STEPS)).steps
    wait = _signal_wait(step)
    if wait is None or (visit.is_post and visit.field("name") != wait.key):
        notice = f"The step {step_id} has had its signal, or no longer waits for one. Nothing more was sent."
        return visit.redirect(url("runs", run.run_id), notice, "warning")
    return await _show_or_send(visit, run, awaited, wait)


async def _show_or_send(visit: Visit, run: Run, awaited: dict[str, str], wait: Wait | None) -> Response:
    """The form for the signal that `wait` names, or for a signal of any name if it is None."""
    form = SchemaForm(wait.schema, label="Value") if wait and wait.schema else None
    problem = None
    if visit.is_post:
        try:
            return await _send(visit, run, form)
        except CrewlineError as error:
            if answer := await after_refusal(visit, "signal", error):
                return answer
            problem = error
            if form:
                form.refuse(error)
    shown = {"run": run, "awaited": awaited, "wait": wait, "form": form, "problem": problem}
    return await visit.render("signal.html", status_for(problem), **shown)


async def _send(visit: Visit, run: Run, form: SchemaForm | None) -> Response:
    name = visit.field("name") if visit.query("step") else visit.field("name").strip()
    if not name:
        raise ParameterInvalid("give the signal's name")
    value = form.read(visit) if form else payloads.parse(visit.field("value").strip() or "null", "value")
    await visit.client.signal(run.run_id, name, value, request_id=visit.request_id, view=RunView.BASIC)
    return done(visit, run, f"The signal {name[:200]} was sent.")


ROUTES = [page("/runs/{run_id}/signal", _signal, ["GET", "POST"])]
