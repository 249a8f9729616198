"""Asking the person at the terminal before a command starts a run or changes a folder."""

from typing import TYPE_CHECKING

from crewline.cli._command import Exit
from crewline.cli.output.terminal import ask, has_person, note, print_json

if TYPE_CHECKING:
    from crewline.client import Plan

YES = ("y", "yes", "д", "да")
NO = ("n", "no", "н", "нет")


def agrees(question: str) -> bool:
    return ask(f"{question} [y/N]") in YES


def exit_unless_agreed(plan: "Plan", *, yes: bool, as_json: bool, agreed: bool | None = None) -> Exit | None:
    """Ask whether to start a plan that has been shown. Returns the exit code if it is not to start.

    `agreed` is the answer, when the caller has asked already.
    """
    if yes:
        return None
    if not has_person():
        note("Nothing was started: there is no terminal to ask on. Add --yes to start.")
        code = Exit.WAITING
    elif agrees("Start?") if agreed is None else agreed:
        return None
    else:
        note("Nothing was started.")
        code = Exit.FAILED
    if as_json:
        print_json({"run_id": None, "plan": plan})
    return code
