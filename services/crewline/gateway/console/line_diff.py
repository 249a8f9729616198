"""The lines that differ between two texts, worked out in a bounded time."""

from __future__ import annotations

import difflib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

_CONTEXT_LINES = 3
_LINE_ENDS = {"\r\n": "CRLF", "\n": "LF", "\r": "CR"}
_MAX_COMPARISONS = 300_000


@dataclass(frozen=True)
class Line:
    kind: str
    """same, added, removed, or gap for lines that are passed over."""
    text: str = ""
    old_number: int | None = None
    new_number: int | None = None

    @property
    def end(self) -> str:
        """CRLF, LF, CR, or empty for a last line that has no end."""
        return next((name for end, name in _LINE_ENDS.items() if self.text.endswith(end)), "")


@dataclass(frozen=True)
class Diff:
    lines: list[Line]
    added: int
    removed: int
    is_whole: bool


def split_lines(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, this counts lines as editors and compilers do."""
    return io.StringIO(text, newline="").readlines()


def compare(old_text: str, new_text: str, max_lines: int) -> Diff:
    old, new = split_lines(old_text), split_lines(new_text)
    groups = list(_Matcher(old, new).get_grouped_opcodes(_CONTEXT_LINES))

    def lines() -> Iterator[Line]:
        for number, group in enumerate(groups):
            if number:
                yield Line("gap")
            for tag, old_start, old_end, new_start, new_end in group:
                for at in range(old_start, old_end):
                    if tag == "equal":
                        yield Line("same", old[at], at + 1, at - old_start + new_start + 1)
                    else:
                        yield Line("removed", old[at], old_number=at + 1)
                if tag != "equal":
                    yield from (Line("added", new[at], new_number=at + 1) for at in range(new_start, new_end))

    shown = list(islice(lines(), max_lines + 1))
    changes = [x for group in groups for x in group if x[0] != "equal"]
    added, removed = sum(x[4] - x[3] for x in changes), sum(x[2] - x[1] for x in changes)
    return Diff(shown[:max_lines], added, removed, is_whole=len(shown) <= max_lines)


class _Matcher(difflib.SequenceMatcher[str]):
    """difflib can take minutes on texts that repeat themselves.

    Once its budget is spent, this one matches only the ends of each stretch. The diff is then longer, and still true.
    """

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._new, self._budget = old, new, _MAX_COMPARISONS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        assert ahi is not None and bhi is not None
        old, new, most = self._old, self._new, min(ahi - alo, bhi - blo)
        if size := next((n for n in range(most) if old[alo + n] != new[blo + n]), most):
            return difflib.Match(alo, blo, size)
        if size := next((n for n in range(most) if old[ahi - n - 1] != new[bhi - n - 1]), most):
            return difflib.Match(ahi - size, bhi - size, size)
        if self._budget > 0:
            places = self.b2j  # type: ignore[attr-defined]
            self._budget -= sum(1 + len(places.get(line, ())) for line in old[alo:ahi])
        return (
            super().find_longest_match(alo, ahi, blo, bhi) if self._budget > 0 else difflib.Match(alo, blo, 0)
        )
