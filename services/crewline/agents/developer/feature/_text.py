"""A text file that can be edited without a change to its encoding, its byte order mark or its line ends."""

from __future__ import annotations

import re
import tokenize
from contextlib import suppress
from dataclasses import replace

from crewline.files.textfiles import Editable

_LINE_END = re.compile(r"\r\n|\r|\n")
_UNDECODED = re.compile("[\udc80-\udcff]")


class Refusal(Exception):
    """A tool did nothing. The message tells the model why."""


class Text(Editable):
    @classmethod
    def open(cls, data: bytes, *, is_python: bool) -> Text:
        text = cls.of(data)
        if is_python and text.encoding == "utf-8":
            # Python source may name its encoding in a comment.
            with suppress(SyntaxError, UnicodeError, LookupError):
                declared, _ = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)
                text = cls(data.decode(declared, "surrogateescape"), declared)
        # With no byte order mark, what looks like UTF-16 is more often binary data.
        if "\0" in text.content or (b"\0" in data and not text.encode("")):
            raise Refusal("it is not a text file")
        return text

    @property
    def shown(self) -> str:
        return _UNDECODED.sub("\ufffd", _LINE_END.sub("\n", self.content))

    @property
    def data(self) -> bytes:
        try:
            return self.encode(self.content)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise Refusal(f"its encoding, {self.encoding}, has no {character!a}") from None

    def rewritten(self, new: str) -> Text:
        if _UNDECODED.search(self.content):
            raise Refusal("its encoding is not known, so it can only be changed with edit_file")
        return replace(self, content=self._fitted(new))

    def edited(self, old: str, new: str) -> Text:
        if not old:
            raise Refusal("`old` is empty")
        pattern = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, _LINE_END.split(old)))
        found = list(re.finditer(pattern, self.content))
        if len(found) != 1:
            raise Refusal(f"`old` must occur exactly once, and it occurs {len(found)} times")
        if _UNDECODED.search(self.content) and not new.isascii():
            raise Refusal("its encoding is not known, so only ASCII can be added")
        start, end = found[0].span()
        return replace(self, content=self.content[:start] + self._fitted(new) + self.content[end:])

    def _fitted(self, new: str) -> str:
        if re.search("[\0\ud800-\udfff]", new):
            raise Refusal("the text has a NUL or half a surrogate pair")
        first = _LINE_END.search(self.content)
        return _LINE_END.sub(first[0] if first else "\n", new)
