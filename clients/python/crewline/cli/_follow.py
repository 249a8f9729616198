"""Starting a run with a person's consent, following it, and turning its end into an exit code."""

import hashlib
import shlex
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, aclosing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from crewline.cli._command import Exit, show_error
from crewline.cli.output import progress
from crewline.cli.output.terminal import ask, duration, has_person, note, print_json, say, to_json
from crewline.protocol.errors import CrewlineError, IllegalTransition, ParameterError

if TYPE_CHECKING:
    from crewline.client import Client, Plan, Run

YES = ("y", "yes", "д", "да")
_NO = ("n", "no", "н", "нет")


def agrees(question: str) -> bool:
    return ask(f"{question} [y/N]") in YES


def withheld_consent(plan: "Plan", *, yes: bool, as_json: bool) -> Exit | None:
    """The exit code if the plan, which has been shown, is not to start."""
    if yes:
        return None
    if not has_person():
        note("Nothing was started: there is no terminal to ask on. Add --yes to start.")
        code = Exit.WAITING
    elif agrees("Start?"):
        return None
    else:
        note("Nothing was started.")
        code = Exit.FAILED
    if as_json:
        print_json({"run_id": None, "plan": plan})
    return code


async def follow(
    client: "Client",
    run_id: str,
    *,
    after: int = 0,
    types: Sequence[str] = (),
    through_pauses: bool = False,
    display: Callable[[], AbstractContextManager[progress.Show]] = progress.for_this_terminal,
) -> "Run":
    """Show a run's events until it ends or is paused. A person at the terminal is asked its questions."""
    import asyncio

    while True:
        try:
            with display() as show:
                events = client.events(run_id, after=after, types=types, until_paused=not through_pauses)
                async with aclosing(events):
                    async for event in events:
                        after = event.sequence
                        show(event)
        except asyncio.CancelledError:
            note(
                f"\nThe run goes on. Follow it with `crewline runs watch {run_id}`, or stop it with `runs cancel`."
            )
            raise
        run = await client.get(run_id)
        if run.state.ended or (
            run.state == "PAUSED" and not through_pauses and not await _answer(client, run)
        ):
            return run


async def conclude(
    client: "Client",
    run: "Run",
    *,
    as_json: bool,
    detach: bool = False,
    after: int = 0,
    out: Path | None = None,
    summary: Callable[["Run"], str] | None = None,
) -> Exit:
    """Follow a run that was just started or changed, save its files, and report it."""
    if detach:
        print_json(run) if as_json else say(run.run_id)
        return Exit.DONE
    note(f"Run {run.run_id}")
    run = await follow(client, run.run_id, after=after)
    saved = out is not None and run.state == "COMPLETED"
    if out and saved:
        await _save(client, run, out)
    return report(run, as_json=as_json, summary=summary, offer_files=out is not None and not saved)


def report(
    run: "Run", *, as_json: bool, summary: Callable[["Run"], str] | None = None, offer_files: bool = False
) -> Exit:
    """Print a run that has stopped. Without a `summary`, its result is printed as JSON."""
    if as_json:
        print_json(run)
    if summary and run.state == "COMPLETED":
        (note if as_json else say)(summary(run))
    elif run.result is not None and not as_json:
        say(to_json(run.result, indent=2))
    return verdict(run, offer_files=offer_files)


def verdict(run: "Run", *, offer_files: bool) -> Exit:
    """Say how a run stands, and what can be done next."""
    for gap in run.gaps:
        note(f"Gap: {gap}")
    if run.error:
        failed = next(
            (f" at {x.id}" for x in run.steps if x.state == "FAILED" and x.error and not x.parent_id), ""
        )
        show_error(run.error, f"Failed{failed} with {run.error.code}")
    if offer_files and run.state.ended and (run.abandoned_snapshot_id or run.snapshot_id):
        note(f"Fetch its files with: crewline runs files {run.run_id} --out DIR")
    if run.state == "PAUSED":
        asking = [step for step in run.steps if step.approval]
        for step in asking:
            arguments = f"{run.run_id} {shlex.quote(step.id)} --question {fingerprint(step.approval)}"
            note(f"Waiting for an answer: {step.approval}\n  crewline runs approve {arguments}")
        if run.token_budget_needed:
            more = max(2 * run.token_budget, run.token_budget_needed)
            note(
                f"The token budget has run out: {run.tokens_used:,} of {run.token_budget:,} are spent, and going on"
                f" takes a budget of at least {run.token_budget_needed:,}.\n"
                f"  crewline runs resume {run.run_id} --token-budget {more}"
            )
        elif not asking:
            note(f"Paused. Go on with: crewline runs resume {run.run_id}")
        return Exit.WAITING
    tokens = f" and {run.tokens_used:,} tokens" if run.tokens_used else ""
    note(f"Run {run.run_id} is {run.state} after {duration(run.seconds)}{tokens}.")
    if run.state == "COMPLETED":
        return Exit.GAPS if run.gaps else Exit.DONE
    # Bad input that shows only after other work, or in a nested call, is a failed run like any other.
    begun = [step for step in run.steps if step.attempts or step.state != "CANCELLED"]
    return exit_for(run.error) if run.state == "FAILED" and run.error and len(begun) == 1 else Exit.FAILED


def exit_for(error: CrewlineError) -> Exit:
    """The exit code for a skill's error: some input can be refused only by the skill itself."""
    refused = isinstance(error, ParameterError) or error.code == "START_MISSING"
    return Exit.BAD_INPUT if refused else Exit.FAILED


def fingerprint(question: str) -> str:
    """Ties a command that is typed later to the question that was shown."""
    return hashlib.sha256(question.encode()).hexdigest()[:8]


async def _save(client: "Client", run: "Run", out: Path) -> None:
    try:
        await client.download(run.snapshot_id, out)
    except (CrewlineError, OSError):
        note(f"The run completed. Fetch its files with: crewline runs files {run.run_id} --out DIR")
        raise


async def _answer(client: "Client", run: "Run") -> bool:
    step = next((step for step in run.steps if step.approval), None)
    if step is None or not has_person():
        return False
    answer = ask(f"{step.id} asks: {step.approval} [y/n/later]")
    if answer not in YES + _NO:
        return False
    # Someone else may have answered meanwhile. The run is then followed from where it is.
    with suppress(IllegalTransition):
        await (client.approve if answer in YES else client.reject)(
            run.run_id, step.id, question=step.approval
        )
    return True
