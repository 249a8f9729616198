"""A three-way merge of lines, over difflib's comparisons.

Unlike diff3 it takes edits of neighbouring lines, and lines that both sides add at one place: generated code
is full of lists that a person and Crewline both extend.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

Side = Literal["mine", "generated"]
# Gives the form in which lines are compared.
Key = Callable[[str], str]

_DEFINED = re.compile(r"\s*(?:(?:async )?def |class )?([\w.-]+) *[:=(]")


@dataclass(frozen=True)
class Clash:
    """Lines that both sides changed. `line` is where `mine` starts in the person's file."""

    line: int
    base: list[str]
    mine: list[str]
    generated: list[str]


@dataclass(frozen=True)
class _Edit:
    start: int
    end: int
    lines: list[str]
    side: Side


def merge_lines(
    base: list[str], mine: list[str], generated: list[str], key: Key, prefer: Side | None = None
) -> tuple[list[str], list[Clash]]:
    """The merged lines, and the clashes. In those it takes `prefer`; without one, the person's lines."""
    own, as_typed, places = _compare(base, mine, key, "mine")
    theirs, _, _ = _compare(base, generated, key, "generated")
    merged: list[str] = []
    clashes, done = [], 0
    for group in _overlapping(own + theirs):
        start, end = group[0].start, max(x.end for x in group)
        merged += as_typed[done:start]
        done = end
        ours, new = (_applied(as_typed, start, end, group, side) for side in ("mine", "generated"))
        if len(group) == 1:
            merged += group[0].lines
        elif (both := _together(ours, new, key, inserted=start == end)) is not None:
            merged += both
        else:
            merged += new if prefer == "generated" else ours
            clashes.append(Clash(places[start] + 1, base[start:end], ours, new))
    return merged + as_typed[done:], clashes


def _compare(
    base: list[str], other: list[str], key: Key, side: Side
) -> tuple[list[_Edit], list[str], list[int]]:
    """The edits; `base` with its unedited lines as `other` spells them; and each line's place in `other`."""
    edits, spelt, places = [], list(base), [len(other)] * (len(base) + 1)
    matcher = SequenceMatcher(None, list(map(key, base)), list(map(key, other)))
    for kind, start, end, first, last in reversed(matcher.get_opcodes()):
        if kind == "equal":
            spelt[start:end], places[start:end] = other[first:last], range(first, last)
        else:
            edits.append(_Edit(start, end, other[first:last], side))
            places[start : max(end, start + 1)] = [first] * max(end - start, 1)
    return edits, spelt, places


def _overlapping(edits: list[_Edit]) -> Iterator[list[_Edit]]:
    group: list[_Edit] = []
    end = 0
    for edit in sorted(edits, key=lambda x: (x.start, x.end)):
        if group and edit.start >= end and not _must_merge_together(group[-1], edit):
            yield group
            group = []
        group.append(edit)
        end = max(end, edit.end)
    if group:
        yield group


def _must_merge_together(first: _Edit, second: _Edit) -> bool:
    """Whether edits that only touch cannot each be made by itself."""
    if first.side == second.side or first.end != second.start:
        return False
    both_insert = first.start == second.end
    return both_insert or bool(_defined(first.lines) & _defined(second.lines))


def _applied(base: list[str], start: int, end: int, group: list[_Edit], side: Side) -> list[str]:
    lines: list[str] = []
    for edit in (x for x in group if x.side == side):
        lines += base[start : edit.start] + edit.lines
        start = edit.end
    return lines + base[start:end]


def _together(mine: list[str], generated: list[str], key: Key, *, inserted: bool) -> list[str] | None:
    ours, new = ([key(x) for x in lines] for lines in (mine, generated))
    if ours == new or (inserted and any(ours[n : n + len(new)] == new for n in range(len(ours)))):
        return mine
    if not inserted or _defined(mine) & _defined(generated):
        return None
    return generated + mine if _attachment(generated) > _attachment(mine) else mine + generated


def _attachment(lines: list[str]) -> tuple[bool, int, bool]:
    """Orders two insertions at one place: the one that continues the code above more closely goes first.

    One that ends in a decorator or a comment belongs to the code below.
    """
    return not lines[-1].lstrip().startswith(("@", "#")), _depth(lines), bool(lines[0].strip())


def _depth(lines: list[str]) -> int:
    return next((len(x) - len(x.lstrip()) for x in lines if x.strip()), 0)


def _defined(lines: list[str]) -> set[str]:
    """The names that the outermost lines define or call."""
    outer = [x for x in lines if _depth([x]) == _depth(lines)]
    return {found[1] for x in outer if (found := _DEFINED.match(x))}
