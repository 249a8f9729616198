"""Reading a statement's tokens from left to right."""

from __future__ import annotations

from collections.abc import Collection

from crewline.protocol.errors import FileInvalid, Violation
from crewline.protocol.sqldump import Dump, Token

_DEPTH = {"(": 1, "[": 1, ")": -1, "]": -1}
_POSTGRES_NAME_BYTES = 63


def refusal(dump: Dump, line: int, fault: str, fix: str = "") -> FileInvalid:
    return FileInvalid.of([Violation(f"{dump.source}:{line}", fault)], suggested_fix=fix)


class Cursor:
    """A position in a statement's tokens. `sees` looks ahead, `take` also moves on, and `need` raises if it cannot."""

    def __init__(self, tokens: list[Token], dump: Dump, line: int = 0) -> None:
        self.tokens = tokens
        self.dump = dump
        self.at = 0
        self._last_line = tokens[-1].line if tokens else line

    def __bool__(self) -> bool:
        return self.at < len(self.tokens)

    @property
    def line(self) -> int:
        return self.peek().line

    def peek(self, ahead: int = 0) -> Token:
        at = self.at + ahead
        return self.tokens[at] if at < len(self.tokens) else Token("end", "", self._last_line, "")

    def next(self) -> Token:
        token = self.peek()
        self.at += 1
        return token

    def sees(self, *phrases: str) -> str:
        """The first of the phrases that comes next."""
        return next((x for x in phrases if all(self.peek(n).key == y for n, y in enumerate(x.split()))), "")

    def take(self, *phrases: str) -> str:
        found = self.sees(*phrases)
        self.at += len(found.split())
        return found

    def need(self, *phrases: str) -> str:
        if not (found := self.take(*phrases)):
            raise self.unexpected(" or ".join(phrases))
        return found

    def name(self) -> str:
        """As the database stores it."""
        if self.peek().kind not in ("word", "name", "string"):
            raise self.unexpected("a name")
        token = self.next()
        if self.dump.dialect != "PostgreSQL":
            return token.value
        name = token.value.encode().lower() if token.kind == "word" else token.value.encode()
        return name[:_POSTGRES_NAME_BYTES].decode(errors="ignore")

    def path(self) -> list[str]:
        """The parts of a name such as `public.film`."""
        parts = [self.name()]
        while self.take("."):
            parts.append(self.name())
        return parts

    def group(self) -> Cursor:
        """What stands between the brackets that come next."""
        line, start, depth = self.line, self.at, 1
        self.need("(", "[")
        while depth:
            if not self:
                raise refusal(self.dump, line, "this bracket is never closed")
            depth += _DEPTH.get(self.next().key, 0)
        return Cursor(self.tokens[start + 1 : self.at - 1], self.dump, line)

    def skip(self) -> None:
        """Past one token, or one pair of brackets."""
        if self.sees("(", "["):
            self.group()
        else:
            self.next()

    def until(self, stops: Collection[str] = ()) -> Cursor:
        """All before the first of the `stops` that is outside brackets."""
        start, line = self.at, self.line
        while self and self.peek().key not in stops:
            self.skip()
        return Cursor(self.tokens[start : self.at], self.dump, line)

    def items(self) -> list[Cursor]:
        """The rest, split at its commas."""
        found = []
        while self:
            found.append(self.until({","}))
            self.take(",")
        return [x for x in found if x]

    def unexpected(self, wanted: str) -> FileInvalid:
        token = self.peek()
        found = {"end": "nothing", "string": "a string", "number": "a number"}.get(token.kind)
        return refusal(
            self.dump, token.line, f"expected {wanted}, and found {found or repr(token.value[:60])}"
        )
