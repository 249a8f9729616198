"""A summary's blocks, cut to a size that a page can hold."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from crewline.protocol.summaries import Block, blocks

_MAX_BLOCKS = 100
_MAX_ROWS = 300
_MAX_COLUMNS = 20
_MAX_CELLS = 4000
_MAX_CHARACTERS = 300_000
_MAX_CELL_CHARACTERS = 4000
_MAX_TEXT_CHARACTERS = 20_000
_MAX_NAME_CHARACTERS = 200
# Only these are links. The last character is not one that would end a sentence.
_ADDRESS = re.compile(r"""(\bhttps?://[^\s<>"]*[^\s<>"'.,;:!?)\]}…])""")


@dataclass(frozen=True)
class ShownBlock:
    block: Block
    rows: list[list[str]]
    left_out: int
    """How many rows are not shown."""


def lay_out(summary: Any) -> list[ShownBlock]:
    """A terminal shows the outcome last, where the eye rests. A page shows it first."""
    found = sorted(blocks(summary), key=lambda block: block.kind != "status")
    shown, cells, characters = [], 0, 0
    for block in found[:_MAX_BLOCKS]:
        if characters > _MAX_CHARACTERS or cells > _MAX_CELLS:
            break
        rows = []
        for row in islice(block.rows() if block.has_rows else (), _MAX_ROWS):
            cells += len(row)
            rows.append(_cut_row(row, _MAX_CELL_CHARACTERS))
            characters += sum(map(len, rows[-1]))
            if characters > _MAX_CHARACTERS or cells > _MAX_CELLS:
                break
        # A value that is no block may fill its own limits, which are about a tenth of these.
        characters += (
            _MAX_CHARACTERS // 10 if block.kind == "json" else min(len(block.text), _MAX_TEXT_CHARACTERS)
        )
        shown.append(
            ShownBlock(_cut_block(block), rows, len(block.value) - len(rows) if block.has_rows else 0)
        )
    if left_out := len(found) - len(shown):
        note = f"The summary has {left_out:,} more parts, which do not fit on this page."
        shown.append(ShownBlock(Block("hint", note, text=note), [], 0))
    return shown


def split_links(text: str) -> list[str]:
    """Plain text and http(s) addresses by turns, starting with text."""
    return _ADDRESS.split(text)


def _cut_block(block: Block) -> Block:
    return replace(
        block,
        title=_cut(block.title, _MAX_NAME_CHARACTERS),
        text=_cut(block.text, _MAX_TEXT_CHARACTERS),
        columns=tuple(_cut_row(list(block.columns), _MAX_NAME_CHARACTERS)),
        figures=tuple(
            (_cut(name, _MAX_NAME_CHARACTERS), _cut(figure, _MAX_NAME_CHARACTERS))
            for name, figure in block.figures[:_MAX_COLUMNS]
        ),
    )


def _cut_row(row: list[str], length: int) -> list[str]:
    return [_cut(cell, length) for cell in row[:_MAX_COLUMNS]] + ["…"] * (len(row) > _MAX_COLUMNS)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"
