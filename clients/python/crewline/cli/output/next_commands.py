"""The commands that end a wait, written so that they can be pasted into a shell."""

import shlex
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crewline.client import Run, Wait


def for_question(run_id: str, step_id: str, wait: "Wait") -> str:
    """It answers this one asking of the question."""
    if wait.kind == "approval":
        return _command("approve", [run_id, step_id], "--question", wait.id)
    return _command("answer", [run_id, step_id], "--question", wait.id, "--value", "JSON")


def for_signal(run_id: str, name: str) -> str:
    return _command("signal", [run_id, name], "--value", "JSON")


def for_budget(run: "Run") -> str:
    more = max(2 * run.token_budget, run.token_budget_needed)
    return _command("resume", [run.run_id], "--token-budget", str(more))


def for_repair(run_id: str) -> list[str]:
    return [_command("retry", [run_id]), _command("cancel", [run_id])]


def for_showing(run_id: str, *step_id: str) -> str:
    return _command("show", [run_id, *step_id])


def _command(name: str, arguments: list[str], *options: str) -> str:
    if any(argument.startswith("-") for argument in arguments):
        return shlex.join(["crewline", "runs", name, *options, "--", *arguments])
    return shlex.join(["crewline", "runs", name, *arguments, *options])
