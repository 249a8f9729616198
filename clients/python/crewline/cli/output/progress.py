"""A run's events as they arrive: a board of steps on a terminal, and plain lines elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from crewline.cli.output import next_commands
from crewline.cli.output.fan_outs import Folding
from crewline.cli.output.terminal import duration, note, one_line, print_json, to_json
from crewline.cli.output.texts import TEXT_EVENTS, Texts

if TYPE_CHECKING:
    from rich.console import Group

    from crewline.client import Event

Show = Callable[["Event"], None]

_QUIET = ("tool_called", "tool_completed", "skill_cancelled")
_NOTES = ("log", "skill_waiting", "run_corrected", "signal_received", "question_answered")
_MARKS = {
    "skill_completed": ("✓", "green"),
    "skill_failed": ("✗", "red"),
    "skill_cancelled": ("-", "dim"),
    "skill_paused": ("?", "yellow"),
    "approval_requested": ("?", "yellow"),
    "question_asked": ("?", "yellow"),
}


@contextmanager
def as_json_lines() -> Iterator[Show]:
    yield print_json


@contextmanager
def as_lines() -> Iterator[Show]:
    yield _printing_lines(())


@contextmanager
def for_this_terminal() -> Iterator[Show]:
    if not sys.stderr.isatty():
        yield _for_a_person(_printing_lines(_QUIET))
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    board = _Board(console.print)
    with Live(console=console, get_renderable=board.draw, transient=True, redirect_stdout=False):
        yield _for_a_person(board.update)


def _printing_lines(quiet: tuple[str, ...]) -> Show:
    texts = Texts()

    def show(event: "Event") -> None:
        own = [] if event.type in (*quiet, *TEXT_EVENTS) else [_describe(event)]
        for line in texts.lines(event) + own:
            note(f"{event.time.astimezone():%H:%M:%S}  {event.step_id or 'run'}: {line}")

    return show


def _for_a_person(show: Show) -> Show:
    """Folds large fan-outs, and leaves the lines of libraries to `runs logs`."""
    folding = Folding(show)
    return lambda event: None if event.data.get("from_library") else folding(event)


def _describe(event: "Event") -> str:
    text = one_line(event.message)
    match event.type:
        case "skill_started" if event.data["skill"]:
            return f"{text} ({event.data['skill']})"
        case "skill_progress" if "partial_result" in event.data:
            partial = f"{text} {one_line(to_json(event.data['partial_result'])[:300])}".strip()
            # Lines that have been printed cannot be taken back, so the reader is told which no longer count.
            if event.data.get("replaces"):
                return f"(in place of its partial results from number {event.data['index'] + 1} on) {partial}"
            return partial
        case "skill_progress":
            return f"{event.data['percent']:.0f}% {text}"
        case "skill_failed" if "location" in event.data:
            return f"{text}, at {one_line(event.data['location'])}"
        case "approval_requested" | "question_asked":
            return f"asks: {text}"
        case "skill_waiting" if event.data.get("kind") == "signal":
            return f"{text}. Send it with: {next_commands.for_signal(event.run_id, event.data['name'])}"
    return text


@dataclass
class _Row:
    skill: str
    started: float
    status: str = ""


class _Board:
    """Running steps stay at the bottom, and each one that stops becomes a line above them."""

    def __init__(self, print_above: Callable[..., None]) -> None:
        from rich.spinner import Spinner

        self._print = print_above
        self._spinner = Spinner("dots", style="cyan")
        self._rows: dict[str, _Row] = {}
        self._texts = Texts()

    def update(self, event: "Event") -> None:
        from rich.text import Text

        step, now = event.step_id, event.time.timestamp()
        for line in self._texts.lines(event):
            self._print(f"  {step:<10} {line}")
        if event.type == "skill_started":
            self._rows[step] = _Row(event.data["skill"], now)
        elif event.type in _MARKS:
            row = self._rows.pop(step, None)
            took = duration(now - row.started) if row else ""
            status = took if event.message == "completed" else _describe(event)
            self._print(
                Text.assemble(
                    _MARKS[event.type], f" {step:<10} ", (f"{event.data['skill']:<21} ", "dim"), status
                )
            )
        elif event.type in _NOTES or "partial_result" in event.data:
            self._print(f"  {step or 'run':<10} {_describe(event)}", style="dim")
        elif event.type == "skill_progress" and step in self._rows:
            self._rows[step].status = _describe(event)

    def draw(self) -> "Group":
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 1))
        rows = list(self._rows.items())[:20]
        for step, row in rows:
            status = Text(row.status, no_wrap=True, overflow="ellipsis")
            table.add_row(self._spinner, Text(f"{step:<10}"), Text(f"{row.skill:<21}", "dim"), status)
        lines = (f"  {step:<10} {line}" for step, _ in rows for line in self._texts.unfinished(step))
        return Group(*map(Text, lines), table)
