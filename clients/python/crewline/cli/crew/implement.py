"""The part of `crewline change` in which a model writes the change."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from crewline.cli._command import Exit, show_error
from crewline.cli._follow import exit_for
from crewline.cli.crew import applying
from crewline.cli.crew.test import show_tests
from crewline.cli.output.terminal import note
from crewline.protocol.errors import SkillError

if TYPE_CHECKING:
    from crewline.client import Client, Run, Step

WORKFLOW = "implement"
NEEDS_MODEL = (
    "A request for anything but a change of a created project's spec needs a model: set CREWLINE_MODEL."
)


async def developers_model(client: "Client") -> str | None:
    """Developer is asked, since it may run elsewhere or have a setting of its own."""
    name: str | None = (await client.call("developer/which-model"))["model"]
    return name


async def is_for_spec(client: "Client", files: str, request: str) -> bool:
    from crewline.client import Job

    run = await client.run(Job("designer/revise", {"request": request}, files=files))
    return not is_beyond_spec(run.steps[0])


def is_beyond_spec(revision: "Step") -> bool:
    """Whether Designer could not make all of the sentence a change of the spec. Its other errors are the spec's."""
    if revision.error:
        return revision.error.code == "PARAMETER_INVALID"
    return bool(revision.result and revision.result["not_built"])


async def conclude(client: "Client", folder: Path, run: "Run", again: str, *, yes: bool) -> Exit:
    """Report a run that has completed or failed, and offer the changes of one that has completed."""
    result = run.step("implement").result
    if result and result["model_summary"]:
        # Quoted, so that no line of it can pass for Crewline's.
        summary = textwrap.indent(result["model_summary"].strip(), "  > ", lambda _: True)
        note(f"\nThe model's own summary, which nothing has checked:\n{summary}")
    # A change that is refused though its tests pass gets no green line.
    if (tests := result and result["tests"]) and (tests["tests_failed"] or not run.error):
        failed = SkillError("TESTS_FAILED", f"{tests['tests_failed']} failed,")
        show_tests(tests, failed if tests["tests_failed"] else None, to_stderr=True)
    if result and result["rounds"]:
        facts = [f"Rounds: {', '.join(x['outcome'] for x in result['rounds'])}. Tokens: {run.tokens_used:,}."]
        note("\n".join([*facts, *(f"Recovery {x}." for x in result["dependencies"]), ""]))
    if run.error:
        show_error(run.error, f"Failed with {run.error.code}")
        if result and result["changed_files"]:
            note(f"To look at the changed copy: crewline runs files {run.run_id} --out DIR")
        note(f"{folder} is unchanged.")
        return exit_for(run.error)
    for gap in run.gaps:
        note(f"Gap: {gap}")
    # Every line is shown, since a model wrote it.
    code = await applying.offer(client, folder, run.result["snapshot"], run, yes=yes, full=True, again=again)
    return code or (Exit.GAPS if run.gaps else Exit.DONE)
