"""`crewline agents check`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Exit, command, group
from crewline.cli.output.terminal import one_line, print_json, say
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.conformance import Report
    from crewline.protocol.snapshots import Files

app = group()

_LABELS = {"passed": "passed", "failed": "FAILED", "not_checked": "not checked"}


@app.command()
@command
async def check(
    agent: Annotated[
        str,
        typer.Argument(metavar="NAME|ADDRESS", help="The agent's name in crewline.toml, or its host:port."),
    ],
    example: Annotated[
        str,
        typer.Option(
            metavar="SKILL", help="A skill to really run, up to 8 times, once with a bad parameter."
        ),
    ] = "",
    parameters: _inputs.Parameters = None,
    parameter_file: _inputs.ParameterFile = None,
    context: _inputs.Context = None,
    files: _inputs.Files = None,
    answer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AGENT/SKILL=JSON",
            help="The result of a nested call, or of workflows/NAME. Others are refused.",
        ),
    ] = None,
    signal: Annotated[
        list[str] | None, typer.Option(metavar="NAME=JSON", help="The value of a signal that it waits for.")
    ] = None,
    reply: Annotated[
        list[str] | None, typer.Option(metavar="JSON", help="The answer to its next question.")
    ] = None,
    approve: Annotated[bool, typer.Option("--approve", help="Agree to whatever the example asks.")] = False,
    timeout: _inputs.Timeout = "60s",
    as_json: AsJson = False,
) -> Exit:
    """Test an agent against the protocol. No skill is run unless you give an --example.

    An agent with no address is started for the check. The token for an address is CREWLINE_AGENT_TOKEN, or that of
    the agent with this address in crewline.toml.
    """
    from crewline.config.settings import Settings
    from crewline.conformance import Example, Verdict, check_agent

    if not example and (
        parameters or parameter_file or context or files or answer or signal or reply or approve
    ):
        raise ParameterInvalid("these options describe an example; name its skill with --example SKILL")
    settings = Settings.load()
    given = Example(
        example,
        _inputs.json_object(parameter_file),
        _inputs.pairs(parameters),
        _inputs.context_values(context),
        {
            skill: _inputs.json_value(text, f"--answer {skill}")
            for skill, text in _inputs.pairs(answer).items()
        },
        approve,
        _inputs.seconds(timeout, "--timeout"),
        *_workspace(files, settings.home),
        signals={
            name: _inputs.json_value(text, f"--signal {name}") for name, text in _inputs.pairs(signal).items()
        },
        replies=[_inputs.json_value(text, "--reply") for text in reply or ()],
    )
    report = await check_agent(agent, settings, given if example else None)
    print_json(report) if as_json else _show(report)
    if report.named(Verdict.FAILED):
        return Exit.FAILED
    # A gap is something asked for and not done, and only an example asks for a result.
    return Exit.GAPS if example and "result" in report.named(Verdict.NOT_CHECKED) else Exit.DONE


def _workspace(folder: Path | None, home: Path) -> "tuple[Path, Files]":
    """The files that an upload would send."""
    if folder is None:
        return Path(), {}
    from crewline.client._selection import scan
    from crewline.files import folders

    root = folder.resolve()
    if not root.is_dir():
        raise ParameterInvalid(f"{folder} is not a folder")
    files, _ = scan(root, home.resolve())
    return root, {
        path: x if x.link_target else replace(x, sha256=folders.digest(root / path))
        for path, x in files.items()
    }


def _show(report: "Report") -> None:
    for finding in report.checks:
        say(f"{_LABELS[finding.verdict]:<13}{finding.check:<16}{one_line(finding.detail)}")
        if finding.fix:
            say(f"{'':<29}Fix: {finding.fix}")
    verdicts = [finding.verdict.value for finding in report.checks]
    say("\n" + ", ".join(f"{verdicts.count(x)} {label.lower()}" for x, label in _LABELS.items()))
