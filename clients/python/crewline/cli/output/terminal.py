"""Everything that is printed goes through here, so that an agent's text cannot steer the terminal."""

import dataclasses
import json
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime

from crewline.protocol.errors import CrewlineError

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def plain(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str) -> str:
    return plain(" ".join(text.split()))


def say(text: str = "") -> None:
    """Print a result."""
    print(plain(text), flush=True)


def note(text: str = "") -> None:
    """Print progress or a message, apart from the results."""
    if (notes := _collected.get()) is None:
        print(plain(text), file=sys.stderr, flush=True)
    else:
        notes.append(text)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Keep this task's notes for a reader who is not at the terminal."""
    notes: list[str] = []
    before = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(before)


def to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=_jsonable)


def print_json(value: object) -> None:
    say(to_json(value))


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    cells = [[plain(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days or hours:
        return f"{days} d {hours} h" if days else f"{hours} h {minutes} min"
    return f"{seconds:.1f} s" if seconds < 60 else f"{minutes} min {rest} s"


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


def has_person() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def ask(question: str) -> str:
    """Read one answer, in lower case."""
    return read_line(question).lower()


def read_line(question: str) -> str:
    """It is empty if the input ends."""
    print(plain(question), end=" ", file=sys.stderr, flush=True)
    # Under asyncio's own handler, Ctrl-C would do nothing until the line had been read.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return sys.stdin.readline().strip()
    finally:
        signal.signal(signal.SIGINT, handler)


def _jsonable(value: object) -> object:
    if isinstance(value, CrewlineError):
        names = ("code", "message", "details", "suggested_fix", "retryable", "recovery_possible")
        return {name: getattr(value, name) for name in (*names, "location", "traceback")}
    if dataclasses.is_dataclass(value):
        return vars(value)
    return value.isoformat() if isinstance(value, datetime) else str(value)
