"""Merges one file, whatever its line ends and however it was reformatted."""

import ast
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass

from crewline.agents.developer.change.layout import CANONICAL, formatted
from crewline.agents.developer.change.lines import Clash, Key, Side, merge_lines
from crewline.files.textfiles import Editable


@dataclass(frozen=True)
class Merged:
    content: bytes
    clashes: list[Clash]


def is_unedited(path: str, base: str, content: bytes) -> bool:
    mine, key = Editable.of(content).text, _key(path)
    if list(map(key, _lines(base))) == list(map(key, _lines(mine))):
        return True
    return path.endswith(".py") and formatted(mine, CANONICAL) == formatted(base, CANONICAL)


def merge_file(
    path: str,
    base: str,
    content: bytes,
    generated: str,
    style: Sequence[str] = (),
    prefer: Side | None = None,
) -> Merged:
    """`content` is the person's file. `style` holds ruff's settings for Python that has to be laid out anew."""
    file = Editable.of(content)
    mine = file.text
    if generated in (base, mine):
        return Merged(content, [])
    if mine == base:
        return Merged(file.replaced_by(generated), [])
    text, clashes = _merge(path, base, mine, generated, prefer)
    if clashes and path.endswith(".py") and _is_valid(path, mine):
        plain = (formatted(x, CANONICAL) for x in (base, mine, generated))
        again, left = _merge(path, next(plain), next(plain), next(plain), prefer)
        # A chosen side must not also win where the lines differ only in layout.
        if not left or (prefer and len(left) < len(clashes)):
            text, clashes = formatted(again, style), []
    return Merged(file.replaced_by(text), [] if prefer else clashes)


def _merge(path: str, base: str, mine: str, generated: str, prefer: Side | None) -> tuple[str, list[Clash]]:
    versions = _lines(base), _lines(mine), _lines(generated)
    lines, clashes = merge_lines(*versions, _key(path), prefer)
    text = "".join(f"{line}\n" for line in lines)
    if not _is_valid(path, text) and _is_valid(path, mine):
        return generated if prefer == "generated" else mine, clashes or [Clash(1, *versions)]
    return text, clashes


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _key(path: str) -> Key:
    """Formatters pad Markdown's tables, and indent TOML as they like."""
    if path.endswith(".md"):
        return lambda line: re.sub(r"\s+|(?<=-)-+", "", re.sub(r"^(\s*)[*+] ", r"\1- ", line))
    return str.strip if path.endswith(".toml") else str.rstrip


def _is_valid(path: str, text: str) -> bool:
    try:
        if path.endswith(".py"):
            ast.parse(text.encode("utf-8", "surrogateescape"))
        elif path.endswith(".toml"):
            tomllib.loads(text)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True
