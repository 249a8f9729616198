"""Letting the person at the terminal correct what `crewline create` understood, before it starts."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from crewline.cli._command import Exit
from crewline.cli._consent import YES, exit_unless_agreed
from crewline.cli.output.terminal import has_person, note, read_line
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client, Job, Plan

_EDIT = ("e", "edit")
_QUESTION = "Start? [y/N, e to edit the tables, or type another request]"


def show_understood(plan: "Plan") -> None:
    """Print the request in the bracket form, as a command. A spec, a schema or a model's design has none."""
    if form := plan.preview.get("understood"):
        note(f"\nUnderstood as this, which you can edit and run:\n  crewline create {shlex.quote(form)}\n")


async def agree_on(
    client: "Client", job: "Job", plan: "Plan", show: "Callable[[Plan], None]", *, yes: bool, as_json: bool
) -> "tuple[Job, Plan, Exit | None]":
    """Show the plan and take corrections. Returns the last job and plan, and the exit code if it is not to start."""
    import click

    show(plan)
    text = plan.preview.get("understood")
    if yes or not text or not has_person():
        return job, plan, exit_unless_agreed(plan, yes=yes, as_json=as_json)
    while (answer := read_line(_QUESTION)).lower() in _EDIT or " " in answer:
        try:
            if answer.lower() in _EDIT:
                # An edit that is refused stays in `text`, so that the next one starts from it.
                text = click.edit(text, require_save=False) or ""
                corrected = _with_input(_with_input(job, "request", text), "name", "")
            else:
                corrected = _with_input(job, "request", answer)
            new_plan = await client.plan(corrected)
            show(new_plan)
        except (ParameterInvalid, click.ClickException) as error:
            note(f"{error.message}\nThe plan is as it was.")
        else:
            job, plan, text = corrected, new_plan, new_plan.preview["understood"]
    return job, plan, exit_unless_agreed(plan, yes=False, as_json=as_json, agreed=answer.lower() in YES)


def _with_input(job: "Job", name: str, value: str) -> "Job":
    typed = {key: text for key, text in job.text_parameters.items() if key != name}
    return replace(job, parameters={**job.parameters, name: value}, text_parameters=typed)
