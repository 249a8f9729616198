"""Shows a run's summary. docs/workflows.md lists its blocks; any other value is shown as JSON."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from crewline.cli.output.terminal import columns, one_line, plain, to_json

if TYPE_CHECKING:
    from crewline.client import Run

_COLOURS = {"passed": "green", "warning": "yellow", "failed": "red"}
_KINDS = ("status", "hint", "items", "rows", "findings", "code", "quote")
_KINDS_WITH_LISTS = ("items", "rows", "findings")


def summary_of(run: "Run") -> Any:
    """The workflow's summary or, for a run of one skill, the `run_summary` in its result."""
    is_one_skill = "/" in run.workflow
    if run.summary is None and is_one_skill and isinstance(run.result, dict):
        return run.result.get("run_summary")
    return run.summary


def reports_failure(summary: Any) -> bool:
    return any(_kind(block) == "status" and block["status"] == "failed" for block in _blocks(summary))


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
    for block in _blocks(summary):
        kind = _kind(block)
        if (hints or kind != "hint") and (text := _render_block(block, kind, root)):
            is_line = isinstance(block, str) or kind == "status"
            if output:
                output += "\n" if is_line and after_line else "\n\n"
            output, after_line = output + text, is_line
    return output


def _blocks(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _blocks(item)
    elif isinstance(value, dict) and value.keys() == {"if", "then"}:
        yield from _blocks(value["then"] if value["if"] else None)
    elif value is not None and value is not False:
        yield value


def _kind(block: Any) -> str:
    """Empty for text, and for a value that is not one of the documented blocks."""
    if not isinstance(block, dict):
        return ""
    kind = next((key for key in _KINDS if key in block), "")
    allowed = {kind, "title", {"status": "text", "rows": "columns"}.get(kind, kind)}
    if not kind or block.keys() - allowed:
        return ""
    if kind == "status":
        return kind if isinstance(block[kind], str) and block[kind] in _COLOURS else ""
    return kind if kind not in _KINDS_WITH_LISTS or isinstance(block[kind] or [], list) else ""


def _render_block(block: Any, kind: str, root: Path | None) -> str:
    if not kind:
        return plain(block if isinstance(block, str) else to_json(block, indent=2))
    title = one_line(_text(block.get("title")))
    if kind == "status":
        headline = typer.style(title, _COLOURS[block["status"]], bold=True) if title else ""
        return "  ".join(filter(None, [headline, one_line(_text(block.get("text")))]))
    if not (content := block[kind]):
        return ""
    match kind:
        case "items":
            body = "\n".join(f"  - {_text(item)}" for item in content)
        case "rows":
            body = _table(block.get("columns"), content, indent="  " if title else "")
        case "findings":
            body = "\n".join(_findings(content, root))
        case "code" | "quote":
            # Every line is marked, so that none of it can pass for Crewline's own words.
            mark = "    " if kind == "code" else "  > "
            body = textwrap.indent(plain(_text(content)).strip("\n"), mark, lambda _: True)
        case _:
            body = _text(content)
    return plain(f"{title}:\n{body}" if title else body)


def _table(names: Any, rows: list[Any], indent: str) -> str:
    """A row is a list of cells, or a mapping from the names of columns."""
    if not isinstance(names, list):
        names = list(rows[0]) if isinstance(rows[0], dict) else []
    heading = [_text(name) for name in names]
    table = [heading] if heading else []
    for row in rows:
        if isinstance(row, dict):
            table.append([_text(row.get(name)) for name in heading or row])
        else:
            table.append([_text(cell) for cell in (row if isinstance(row, list) else [row])])
    width = max(map(len, table))
    return columns([row + [""] * (width - len(row)) for row in table], indent)


def _findings(findings: list[Any], root: Path | None) -> Iterator[str]:
    """One line each, as a compiler writes them. Advice that is the same as the last is not repeated."""
    last_fix = ""
    for finding in findings:
        fields = finding if isinstance(finding, dict) else {"message": finding}
        file, line, severity, message, rule, fix = (
            _text(fields.get(key)) for key in ("file", "line", "severity", "message", "rule", "fix")
        )
        text = ": ".join(filter(None, [_place(file, line, root), severity, message]))
        yield one_line(f"{text} [{rule}]" if rule else text)
        if fix and fix != last_fix:
            yield f"    {one_line(fix)}"
        last_fix = fix


def _place(file: str, line: str, root: Path | None) -> str:
    """A path that an editor or a terminal can open from the current folder."""
    if file and root:
        path, here = root / file, Path.cwd()
        file = str(path.relative_to(here) if path.is_relative_to(here) else path)
    return f"{file}:{line}" if file and line else file


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value)
