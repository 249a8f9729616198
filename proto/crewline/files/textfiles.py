"""Reading a text file that a person wrote."""

from __future__ import annotations

from pathlib import Path

from crewline.protocol.errors import FileInvalid
from crewline.protocol.limits import Limit


def read(file: Path, limit: Limit) -> str:
    """UTF-8, with or without a byte order mark."""
    try:
        with file.open("rb") as content:
            data = content.read(limit.value + 1)
        limit.check(len(data), str(file))
        return data.decode("utf-8-sig")
    except OSError as error:
        raise FileInvalid(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileInvalid(
            f"{file}:{line}: this is not UTF-8 text", suggested_fix="Save it as UTF-8."
        ) from None
