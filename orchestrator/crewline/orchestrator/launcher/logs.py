"""The stack's log files, which hold no known secret and do not grow without bound."""

from __future__ import annotations

import codecs
import logging
import os
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO

from crewline.protocol.masking import mask

MAX_BYTES = 10_000_000
_READ_BYTES = 64 * 1024
# A secret may lie across the end of a piece of a very long line, so this much of the piece waits for the next.
_OVERLAP = 4096


def rotate_own(file: Path) -> None:
    """For the process whose stdout and stderr are this log."""
    with suppress(OSError):
        if os.fstat(2).st_size > MAX_BYTES:
            file.replace(f"{file}.1")
            with file.open("ab") as new:
                for descriptor in (1, 2):
                    os.dup2(new.fileno(), descriptor)


class AgentLog(RotatingFileHandler):
    """All that an agent's processes and their subprocesses print."""

    terminator = ""

    def __init__(self, file: Path) -> None:
        super().__init__(file, maxBytes=MAX_BYTES, backupCount=1, encoding="utf-8", delay=True)

    def copy_from(self, pipe: IO[bytes]) -> None:
        """Blocks until the pipe is closed."""
        waiting = ""
        with pipe:
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            while data := os.read(pipe.fileno(), _READ_BYTES):
                text = mask(waiting + decoder.decode(data))
                cut = max(text.rfind("\n") + 1, len(text) - _OVERLAP)
                self._write(text[:cut])
                waiting = text[cut:]
        self._write(waiting and f"{waiting}\n")

    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk the lines are dropped, and the agent works on."""

    def _write(self, text: str) -> None:
        if text:
            self.handle(logging.makeLogRecord({"msg": text}))
