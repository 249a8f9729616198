"""The two ways in which Crewline reads text.

A file that was written for Crewline must be UTF-8, and `read` refuses any other by its line. A file that belongs to a
project or to another tool is taken as it is: `decode` reads it, and `Editable` also writes it back.
"""

from __future__ import annotations

import codecs
import io
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from crewline.protocol.errors import FileInvalid
from crewline.protocol.limits import Limit

_USUAL_BYTES = 64 * 1024


def read(file: Path, limit: Limit, shown_as: str = "") -> str:
    """UTF-8, with or without a byte order mark. Errors call the file `shown_as`, or else give its path."""
    name = shown_as or str(file)
    try:
        with file.open("rb") as content:
            # A read sets aside all the memory that it may need, and most files are small.
            data = content.read(min(_USUAL_BYTES, limit.value))
            if content.peek(1):
                data += content.read(limit.value + 1 - len(data))
        limit.check(len(data), name)
        return data.decode("utf-8-sig")
    except OSError as error:
        raise FileInvalid(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileInvalid(
            f"{name}:{line}: this is not UTF-8 text", suggested_fix="Save it as UTF-8."
        ) from None


def decode(data: bytes) -> str:
    """UTF-8, or the UTF-16 that PowerShell saves, with LF for each line end. Any other byte becomes U+FFFD."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()


@dataclass(frozen=True)
class Editable:
    """Text that `decode` would read, kept so that an edit leaves every other byte as it was."""

    content: str = ""
    """With its own line ends. Bytes that the encoding does not explain are held as surrogates."""
    encoding: str = "utf-8"
    mark: bytes = b""
    """A byte order mark that `encoding` does not write itself."""

    @classmethod
    def of(cls, data: bytes) -> Self:
        encoding, mark = json.detect_encoding(data), b""
        # Python's "utf-16" reads both byte orders, but would write this file back in the other one.
        if data.startswith(codecs.BOM_UTF16_BE):
            encoding, mark = "utf-16-be", codecs.BOM_UTF16_BE
        with suppress(UnicodeError):
            found = cls(data.removeprefix(mark).decode(encoding, "surrogateescape"), encoding, mark)
            if found.encode(found.content) == data:
                return found
        # Binary data can begin as UTF-16 does. Only UTF-8 can hold any bytes as surrogates.
        return cls(data.decode("utf-8", "surrogateescape"))

    @property
    def text(self) -> str:
        """The content, with each CRLF as LF."""
        return self.content.replace("\r\n", "\n")

    def encode(self, content: str) -> bytes:
        return self.mark + content.encode(self.encoding, "surrogateescape")

    def replaced_by(self, text: str) -> bytes:
        """The bytes of a new `text`, with the line ends that most of this file's lines have."""
        uses_crlf = 2 * self.content.count("\r\n") > self.content.count("\n")
        return self.encode(text.replace("\n", "\r\n") if uses_crlf else text)
