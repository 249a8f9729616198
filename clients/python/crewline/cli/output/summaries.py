"""Shows a run's summary in a terminal."""

import itertools
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from crewline.cli.output.terminal import columns, one_line, plain, to_json
from crewline.protocol.summaries import Block, blocks

_COLOURS = {"passed": "green", "warning": "yellow", "failed": "red"}
_MAX_FAILURE_CHARACTERS = 100


def show_summary(
    summary: Any, *, to_stderr: bool = False, hints: bool = True, root: Path | None = None
) -> None:
    """`root` is the local folder that the findings' paths start from."""
    if text := render(summary, hints=hints, root=root):
        # This drops the colours unless it writes to a terminal.
        typer.echo(text, err=to_stderr)


def render(summary: Any, *, hints: bool = True, root: Path | None = None) -> str:
    """Text and statuses follow each other line by line. Every other block has a blank line on each side."""
    output, after_line = "", False
    for block in blocks(summary):
        if (hints or block.kind != "hint") and (text := _render_block(block, root)):
            is_line = block.kind in ("text", "status")
            if output:
                output += "\n" if is_line and after_line else "\n\n"
            output, after_line = output + text, is_line
    return output


def _render_block(block: Block, root: Path | None) -> str:
    title = one_line(block.title)
    match block.kind:
        case "status":
            headline = typer.style(title, _COLOURS[block.value], bold=True) if title else ""
            text = block.text or ", ".join(f"{name}: {figure}" for name, figure in block.figures)
            return "  ".join(filter(None, [headline, one_line(text)]))
        case "json":
            body = to_json(block.value, indent=2)
        case "items":
            body = "\n".join(f"  - {item}" for (item,) in block.rows())
        case "rows":
            body = _table(block, indent="  " if title else "")
        case "findings":
            body = "\n".join(_findings(block, root))
        case "failures":
            body = "\n\n".join(_failures(block))
        case "code" | "quote":
            body = _marked(block.text, "    " if block.kind == "code" else "  > ")
        case _:
            body = block.text
    return plain(f"{title}:\n{body}" if title else body)


def _marked(text: str, mark: str) -> str:
    """Every line is marked, so that none of it can pass for Crewline's own words."""
    return textwrap.indent(plain(text).strip("\n"), mark, lambda _: True)


def _table(block: Block, indent: str) -> str:
    table = [list(block.columns), *block.rows()] if block.columns else list(block.rows())
    width = max(map(len, table))
    return columns([row + [""] * (width - len(row)) for row in table], indent)


def _findings(block: Block, root: Path | None) -> Iterator[str]:
    """One line each, as a compiler writes them. Advice that is the same as the last is not repeated."""
    last_fix = ""
    for file, line, severity, message, rule, fix in block.rows():
        text = ": ".join(filter(None, [_place(file, line, root), severity, message]))
        yield one_line(f"{text} [{rule}]" if rule else text)
        if fix and fix != last_fix:
            yield f"    {one_line(fix)}"
        last_fix = fix


def _failures(block: Block) -> Iterator[str]:
    """A traceback ends with its message, so it stands in that one's place. Failures without one share a table."""
    for has_traceback, rows in itertools.groupby(block.rows(), lambda row: bool(row[2])):
        if has_traceback:
            yield from (f"✗ {one_line(name)}:\n{_marked(traceback, '    ')}" for name, _, traceback in rows)
        else:
            yield columns([[f"✗ {name}", message[:_MAX_FAILURE_CHARACTERS]] for name, message, _ in rows])


def _place(file: str, line: str, root: Path | None) -> str:
    """A path that an editor or a terminal can open from the current folder."""
    if file and root:
        path, here = root / file, Path.cwd()
        file = str(path.relative_to(here) if path.is_relative_to(here) else path)
    return f"{file}:{line}" if file and line else file
