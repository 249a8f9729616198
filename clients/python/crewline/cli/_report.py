"""What a command prints once its run has ended or is paused, and the exit code that goes with it."""

from pathlib import Path
from typing import TYPE_CHECKING

from crewline.cli._answers import describe_answer
from crewline.cli._command import Exit, show_error
from crewline.cli._follow import follow
from crewline.cli._reading import asking, question_of, with_results
from crewline.cli.output import drawings, next_commands
from crewline.cli.output.fan_outs import MAX_ITEMS_SHOWN
from crewline.cli.output.summaries import show_summary
from crewline.cli.output.terminal import duration, local_time, note, print_json, say, to_json
from crewline.protocol.errors import CrewlineError, ParameterError
from crewline.protocol.summaries import reports_failure, summary_of

if TYPE_CHECKING:
    from crewline.client import Client, Run


def report_detached(run: "Run", *, as_json: bool) -> Exit:
    print_json(run) if as_json else say(run.run_id)
    return Exit.DONE


async def await_run(
    client: "Client", run: "Run", *, after: int = 0, out: Path | None = None, approved_key: str = ""
) -> "Run":
    """Follow a run that was just started or steered. If it completes, save its files in `out`."""
    note(f"Run {run.run_id}")
    run = await follow(client, run.run_id, after=after, approved_key=approved_key)
    if out and run.state == "COMPLETED":
        try:
            await client.download(run.snapshot_id, out)
        except (CrewlineError, OSError):
            note(f"The run completed. Fetch its files with: crewline runs files {run.run_id} --out DIR")
            raise
    return run


async def finish_job(client: "Client", run: "Run", *, as_json: bool, detach: bool, out: Path | None) -> Exit:
    """End a command that runs any job. Programs read its stdout, so that gets the result, and stderr the summary."""
    if detach:
        return report_detached(run, as_json=as_json)
    run = await await_run(client, run, out=out)
    if as_json:
        print_json(await with_results(client, run))
    elif run.result is not None:
        say(to_json(run.result, indent=2))
    show_summary(summary_of(run), to_stderr=True)
    return await report_state(client, run, offer_files=out is not None and run.state != "COMPLETED")


async def report_summary(
    client: "Client",
    run: "Run",
    *,
    as_json: bool,
    hints: bool = False,
    root: Path | None = None,
    offer_files: bool = False,
) -> Exit:
    """Print the run's summary, or its result if it has none. A summary that reports a failure exits with 1."""
    summary = summary_of(run)
    if as_json:
        print_json(await with_results(client, run))
    elif summary is None and run.result is not None:
        say(to_json(run.result, indent=2))
    show_summary(summary, to_stderr=as_json, hints=hints, root=root)
    code = await report_state(client, run, offer_files=offer_files)
    return Exit.FAILED if run.state == "COMPLETED" and reports_failure(summary) else code


async def report_state(client: "Client", run: "Run", *, offer_files: bool = False) -> Exit:
    """Say how a run stands, and what can be done next."""
    for gap in run.gaps:
        note(f"Gap: {gap}")
    if run.error:
        failed = (
            step.id for step in run.steps if step.state == "FAILED" and step.error and not step.parent_id
        )
        place = next((f" at {step_id}" for step_id in failed), "")
        show_error(run.error, f"Failed{place} with {run.error.code}")
        if run.error.traceback and run.error.code == "SKILL_EXECUTION_FAILED":
            note(f"See its traceback with: {next_commands.for_showing(run.run_id)}")
    if offer_files and run.state.ended and (run.abandoned_snapshot_id or run.snapshot_id):
        note(f"Fetch its files with: crewline runs files {run.run_id} --out DIR")
    if run.owed_undos:
        note(drawings.owed_undos(run))
    if run.state == "PAUSED":
        await _explain_pause(client, run)
        return Exit.WAITING
    tokens = f" and {run.tokens_used:,} tokens" if run.tokens_used else ""
    note(f"Run {run.run_id} is {run.state} after {duration(run.seconds)}{tokens}.")
    if run.state == "COMPLETED":
        return Exit.GAPS if run.gaps else Exit.DONE
    # Bad input that shows only after other work, or in a nested call, is a failed run like any other.
    begun = [step for step in run.steps if step.attempts or step.state != "CANCELLED"]
    return Exit.BAD_INPUT if len(begun) == 1 and input_was_refused(run) else Exit.FAILED


def input_was_refused(run: "Run") -> bool:
    """Some input can be refused only by the skill itself. With RESULT_INVALID, the fault is the skill's."""
    if run.state != "FAILED" or run.error is None or run.error.code == "RESULT_INVALID":
        return False
    return isinstance(run.error, ParameterError) or run.error.code == "START_MISSING"


async def _explain_pause(client: "Client", run: "Run") -> None:
    if run.wait and run.wait.kind == "repair":
        retry, cancel = next_commands.for_repair(run.run_id)
        note(
            f"Held for repair; nothing has been undone. Try again, with -p KEY=VALUE to correct an input:\n  {retry}"
        )
        note(f"Or give up, and undo its finished steps:\n  {cancel}")
        return
    waiting = await asking(client, run, MAX_ITEMS_SHOWN)
    for step in waiting:
        assert step.wait
        expected = f" ({describe_answer(step.wait.schema)})" if step.wait.kind == "answer" else ""
        until = f" until {local_time(step.wait.until)}" if step.wait.until else ""
        note(f"Waiting for an answer{until}: {step.wait.message}{expected}")
        if step.parameters:
            note(drawings.step_parameters(step))
        note(f"  {next_commands.for_question(run.run_id, step.id, step.wait)}")
    if (more := sum(1 for step in run.steps if question_of(step)) - len(waiting)) > 0:
        note(f"{more:,} more steps wait for an answer. See them with: crewline runs waiting")
    signals = (x.wait.key for x in run.steps if x.wait and x.wait.kind == "signal")
    for name in list(dict.fromkeys(signals))[:MAX_ITEMS_SHOWN]:
        note(f"It also waits for a signal:\n  {next_commands.for_signal(run.run_id, name)}")
    if run.token_budget_needed:
        note(
            f"The token budget has run out: {run.tokens_used:,} of {run.token_budget:,} are spent. A budget of"
            f" {run.token_budget_needed:,} covers what has been asked for.\n  {next_commands.for_budget(run)}"
        )
    elif not waiting:
        note(f"Paused. Go on with: crewline runs resume {run.run_id}")
