"""Reading a run's summary as blocks, for whatever draws it. docs/guides/workflows.md lists the blocks."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

_STATUSES = ("passed", "warning", "failed")
_KINDS = ("status", "hint", "items", "rows", "findings", "failures", "code", "quote")
_KINDS_WITH_LISTS = ("items", "rows", "findings", "failures")
_OPTIONS = {"status": ("text", "figures"), "rows": ("columns",)}
_FIELDS = {
    "findings": ("file", "line", "severity", "message", "rule", "fix"),
    "failures": ("name", "message", "traceback"),
}


class _Run(Protocol):
    @property
    def workflow(self) -> str: ...
    @property
    def summary(self) -> Any: ...
    @property
    def result(self) -> Any: ...


@dataclass(frozen=True)
class Block:
    kind: str
    """One of the documented blocks, "text" for a line, or "json" for any other value."""
    value: Any
    """What the block's own key holds."""
    title: str = ""
    text: str = ""
    """For a block that is neither a list nor "json"."""
    columns: tuple[str, ...] = ()
    figures: tuple[tuple[str, str], ...] = ()

    @property
    def has_rows(self) -> bool:
        return self.kind in _KINDS_WITH_LISTS

    def rows(self) -> Iterator[list[str]]:
        """An item is a row of one cell. A finding or a failure has a cell for each of its fields."""
        for row in self.value:
            if self.kind == "items":
                cells = [row]
            elif self.kind in _FIELDS:
                fields = row if isinstance(row, dict) else {"message": row}
                cells = [fields.get(name) for name in _FIELDS[self.kind]]
            elif isinstance(row, dict):
                cells = [row.get(name) for name in self.columns or row]
            else:
                cells = row if isinstance(row, list) else [row]
            yield [_text(cell) for cell in cells]


def summary_of(run: _Run) -> Any:
    """The workflow's summary or, for a run of one skill, the one in its result."""
    is_one_skill = "/" in run.workflow
    return summary_in(run.result) if run.summary is None and is_one_skill else run.summary


def summary_in(result: Any) -> Any:
    """The summary that a skill gave of its own result, if any."""
    return result.get("run_summary") if isinstance(result, dict) else None


def reports_failure(summary: Any) -> bool:
    return any(block.kind == "status" and block.value == "failed" for block in blocks(summary))


def blocks(summary: Any) -> Iterator[Block]:
    """Those that have content, in order."""
    if isinstance(summary, list):
        for item in summary:
            yield from blocks(item)
    elif isinstance(summary, dict) and summary.keys() == {"if", "then"}:
        yield from blocks(summary["then"] if summary["if"] else None)
    elif isinstance(summary, str):
        if summary:
            yield Block("text", summary, text=summary)
    elif kind := _kind(summary):
        if summary[kind]:
            yield _block(kind, summary)
    elif summary is not None and summary is not False:
        yield Block("json", summary)


def _kind(block: Any) -> str:
    """Empty for a value that is not one of the documented blocks."""
    if not isinstance(block, dict):
        return ""
    kind = next((key for key in _KINDS if key in block), "")
    if not kind or block.keys() - {kind, "title", *_OPTIONS.get(kind, ())}:
        return ""
    if kind == "status":
        return kind if block[kind] in _STATUSES and isinstance(block.get("figures") or {}, dict) else ""
    return kind if kind not in _KINDS_WITH_LISTS or isinstance(block[kind] or [], list) else ""


def _block(kind: str, block: dict[str, Any]) -> Block:
    value, title = block[kind], _text(block.get("title"))
    if kind == "status":
        figures = tuple((name, _text(x)) for name, x in (block.get("figures") or {}).items())
        return Block(kind, value, title, _text(block.get("text")), figures=figures)
    if kind == "rows":
        names = block.get("columns")
        if not isinstance(names, list):
            names = list(value[0]) if isinstance(value[0], dict) else []
        return Block(kind, value, title, columns=tuple(map(_text, names)))
    return Block(kind, value, title, "" if kind in _KINDS_WITH_LISTS else _text(value))


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
