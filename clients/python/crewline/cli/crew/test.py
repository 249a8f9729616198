"""`crewline test`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, client_command, group
from crewline.cli._follow import conclude, exit_for, follow, verdict
from crewline.cli.output.terminal import columns, duration, note, plain, print_json, say
from crewline.protocol.errors import CrewlineError, ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client, Run

app = group()

_MOST_DETAILED, _MOST_LISTED, _MOST_REASONS, _TRACEBACK_LINES = 5, 20, 5, 14
_HEADLINES = {
    "TESTS_FAILED": "FAILED",
    "NO_TESTS": "NO TESTS",
    "COVERAGE_TOO_LOW": "COVERAGE TOO LOW",
    "DEPENDENCY_ERROR": "MISSING DEPENDENCY",
    "ENVIRONMENT_BROKEN": "BROKEN ENVIRONMENT",
}


@app.command()
@client_command
async def test(
    client: "Client",
    path: Annotated[Path, typer.Argument(help="The project's folder. It is copied, and never changed.")],
    junit: Annotated[
        Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML, whatever the outcome.")
    ] = None,
    timeout: _inputs.Timeout = "20m",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Install a Python project and run its tests with coverage, in the sandbox."""
    from crewline.client import Job

    if junit and detach:
        raise ParameterInvalid("--junit needs the run's end, so it cannot go with --detach")
    if junit and junit.is_dir():
        raise ParameterInvalid(f"--junit: {junit} is a folder")
    job = Job(
        "tester/test", timeout=_inputs.seconds(timeout, "--timeout"), files=await _inputs.upload(client, path)
    )
    run = await client.start(job)
    if detach:
        return await conclude(client, run, as_json=as_json, detach=True)
    note(f"Run {run.run_id}")
    run = await follow(client, run.run_id)
    return report_tests(run, run.result, run.error, as_json=as_json, junit=junit)


def report_tests(
    run: "Run",
    result: dict[str, Any] | None,
    error: CrewlineError | None,
    *,
    as_json: bool,
    junit: Path | None = None,
) -> Exit:
    """Report a run that has stopped. `result` and `error` are those of its tester/test step."""
    if as_json:
        print_json(run)
    if result or error:
        show_tests(result, error, to_stderr=as_json)
    if junit and run.state.ended:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_text(_junit(result, error), encoding="utf-8")
    if run.state == "FAILED" and error:
        return exit_for(error)
    return verdict(run, offer_files=False)


def show_tests(result: dict[str, Any] | None, error: CrewlineError | None, *, to_stderr: bool) -> None:
    """The details come first, so that the outcome is the last thing on the screen."""
    write = note if to_stderr else say
    for block in (*_failures(result), _facts(result)) if result else ():
        write(f"\n{block}")
    headline = _HEADLINES.get(error.code, error.code) if error else "PASSED"
    colour = "green" if error is None else "yellow" if error.code == "NO_TESTS" else "red"
    line = f"{typer.style(plain(headline), colour, bold=True)}  {plain(_counts(result))}"
    typer.echo(f"\n{line.rstrip()}", err=to_stderr)
    # The message of failed tests only repeats the first of them.
    if error and not (result and error.message.startswith(f"{result['tests_failed']} failed,")):
        write(f"{error.message}\n{error.suggested_fix}".strip())


def _failures(result: dict[str, Any]) -> list[str]:
    """Tests that fail with one message share one traceback."""
    alike: dict[str, list[dict[str, str]]] = {}
    for failure in result["failures"]:
        alike.setdefault(failure["message"], []).append(failure)
    blocks, shown = [], 0
    for first, *others in list(alike.values())[:_MOST_DETAILED]:
        lines = (first["traceback"] or first["message"]).strip().splitlines()
        lines = ["...", *lines[-_TRACEBACK_LINES:]] if len(lines) > _TRACEBACK_LINES + 1 else lines
        heading = f"✗ {first['test']}{f' and {len(others)} more like it' if others else ''}"
        blocks.append(f"{heading}\n{textwrap.indent(chr(10).join(lines), '    ')}")
        shown += 1 + len(others)
    rest = [failure for same in list(alike.values())[_MOST_DETAILED:] for failure in same][:_MOST_LISTED]
    lines = [f"✗ {x['test']}: {x['message'].partition(chr(10))[0][:100]}" for x in rest]
    if untold := result["tests_failed"] - shown - len(rest):
        lines.append(f"and {untold} more; --junit FILE lists them all")
    return [*blocks, "\n".join(lines)] if lines else blocks


def _facts(result: dict[str, Any]) -> str:
    skips = [f"{count} × {reason}" for reason, count in result["skip_reasons"].items()]
    if len(skips) > _MOST_REASONS + 1:
        others = result["tests_skipped"] - sum(list(result["skip_reasons"].values())[:_MOST_REASONS])
        skips[_MOST_REASONS:] = [f"{others} for other reasons"]
    facts = {
        "Folder": [] if result["path"] == "." else [result["path"]],
        "Python": [result["python"]],
        "Installed": result["installed"],
        "Command": [result["command"]],
        "Note": result["notes"],
        "Skipped": skips,
    }
    return columns([("" if n else label, x) for label, values in facts.items() for n, x in enumerate(values)])


def _counts(result: dict[str, Any] | None) -> str:
    if not result or not any(result[f"tests_{word}"] for word in ("passed", "failed", "skipped")):
        return ""
    failed = f"{result['tests_failed']} failed"
    if files := result["collection_errors"]:
        failed += f" ({files} {'file' if files == 1 else 'files'} not collected)"
    counts = f"{result['tests_passed']} passed, {failed}, {result['tests_skipped']} skipped"
    coverage = "not measured" if result["coverage"] is None else f"{result['coverage']}%"
    return f"{counts}; coverage {coverage}; {duration(result['seconds'])}"


def _junit(result: dict[str, Any] | None, error: CrewlineError | None) -> str:
    """A run that did not pass gets a case that says why, so that no reader of the file sees green."""
    from xml.etree import ElementTree

    written = result and result["junit"]
    root = ElementTree.fromstring(written or "<testsuites/>")
    if not written or (error and result and not result["tests_failed"]):
        suite = ElementTree.SubElement(
            root, "testsuite", name="crewline", tests="1", failures="0", errors="1"
        )
        case = ElementTree.SubElement(suite, "testcase", classname="crewline", name="test")
        cause = "The report is over 8 MiB." if result else "The run was cancelled."
        message = plain(error.message if error else cause)
        ElementTree.SubElement(case, "error", type=error.code if error else "NO_REPORT", message=message)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
