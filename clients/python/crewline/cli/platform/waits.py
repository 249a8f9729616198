"""The commands of `crewline runs` that give a run data, and the list of what waits for a person."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from crewline.cli import _inputs
from crewline.cli._answers import describe_answer, read_answer
from crewline.cli._command import AsJson, Detach, Exit, client_command, group
from crewline.cli._reading import STEPS_VIEW, first, reply_view
from crewline.cli.output import next_commands
from crewline.cli.output.drawings import label_text
from crewline.cli.output.terminal import local_time, note, one_line, print_json, say
from crewline.cli.platform.steering import follow_on, last_event
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client, OpenWait

app = group()


@app.command()
@client_command
async def signal(
    client: "Client",
    names: Annotated[list[str], typer.Argument(metavar="[RUN] NAME", help="With --label, leave out RUN.")],
    value: Annotated[str, typer.Option(metavar="JSON", help="The signal's value.")] = "null",
    labels: Annotated[
        list[str] | None,
        typer.Option(
            "--label", metavar="KEY=VALUE", help="Send it to the one open run that has these labels."
        ),
    ] = None,
    request_id: _inputs.CommandId = "",
    detach: Annotated[
        bool, typer.Option("--detach/--follow", help="Return at once, or follow the run on.")
    ] = True,
    as_json: AsJson = False,
) -> Exit:
    """Give a run a signal. It is kept until a step waits for it."""
    if len(names) != (1 if labels else 2):
        raise ParameterInvalid(
            "give a run's id and the signal's name, or --label KEY=VALUE and the name alone"
        )
    run_id, name = ("", *names)[-2:]
    run = await client.signal(
        run_id,
        name,
        _inputs.json_value(value, "--value"),
        labels=_inputs.labels(labels),
        request_id=request_id,
        view=reply_view(as_json=as_json, detach=detach),
    )
    if detach and not as_json:
        note(f"Sent {name}.")
    return await follow_on(client, run, run.last_sequence, as_json=as_json, detach=detach)


@app.command()
@client_command
async def answer(
    client: "Client",
    run_id: _inputs.RunId,
    step_id: _inputs.StepId,
    value: Annotated[
        str, typer.Option(metavar="JSON", help="The answer. Where text is asked for, it needs no quotes.")
    ],
    question: _inputs.QuestionId = "",
    request_id: _inputs.CommandId = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Answer a step's question with a value."""
    after = await last_event(client, run_id)
    given = read_answer(value, await _schema_of(client, run_id, step_id), "--value")
    view = reply_view(as_json=as_json, detach=detach)
    run = await client.answer(run_id, step_id, given, question_id=question, request_id=request_id, view=view)
    return await follow_on(client, run, after, as_json=as_json, detach=detach)


async def _schema_of(client: "Client", run_id: str, step_id: str) -> dict[str, Any] | None:
    async for step in client.steps(run_id, view=STEPS_VIEW):
        if step.id == step_id and step.wait and step.wait.kind == "answer":
            return step.wait.schema
    # The orchestrator will refuse the answer or know it for a repeat, and either matters more than its syntax.
    return {"type": "string"}


@app.command()
@client_command
async def waiting(client: "Client", limit: _inputs.Limit = 50, as_json: AsJson = False) -> None:
    """List all that waits for a person, oldest first: approvals, questions, budgets and repairs."""
    found = await first(client.waits(), limit)
    print_json({"waits": found}) if as_json else say(
        "\n\n".join(map(_describe, found)) or "Nothing waits for a person."
    )


def _describe(found: "OpenWait") -> str:
    run, wait = found.run, found.wait
    until = f", until {local_time(wait.until)}" if wait.until else ""
    heading = [run.run_id, run.workflow, label_text(run.labels), f"(since {local_time(found.since)}{until})"]
    lines = [
        one_line(f"{found.step_id} asks: {wait.message}" if found.step_id else f"{wait.kind}: {wait.message}")
    ]
    if wait.kind == "answer":
        lines[0] += f" ({describe_answer(wait.schema)})"
    if wait.is_question:
        lines.append(next_commands.for_question(run.run_id, found.step_id, wait))
    elif wait.kind == "budget":
        lines.append(next_commands.for_budget(run))
    elif wait.kind == "repair":
        lines += next_commands.for_repair(run.run_id)
    return "\n  ".join(["  ".join(map(one_line, filter(None, heading))), *lines])
