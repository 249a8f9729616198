"""The stack's log files, which hold no known secret and do not grow without bound."""

from __future__ import annotations

import codecs
import logging
import os
import threading
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO

from crewline.protocol.masking import mask
from crewline.transport.spawning import MAX_LOG_BYTES

_READ_BYTES = 64 * 1024
# A secret may lie across the end of a piece of a very long line, so this much of the piece waits for the next.
_OVERLAP = 4096
_LAST_CHARACTERS = 20_000
# An error has little room for text.
_SHOWN_LINES = 8
_SHOWN_CHARACTERS = 550


class AgentLog(RotatingFileHandler):
    """All that an agent's processes and their subprocesses print."""

    terminator = ""

    def __init__(self, file: Path) -> None:
        super().__init__(file, maxBytes=MAX_LOG_BYTES, backupCount=1, encoding="utf-8", delay=True)

    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk the lines are dropped, and the agent works on."""


class Output:
    """Copies what one process prints to its agent's log, masked, until the pipe is closed."""

    def __init__(self, pipe: IO[bytes], log: AgentLog) -> None:
        self.file = log.baseFilename
        self._log = log
        self._last = ""
        self._copying = threading.Thread(target=self._copy, args=(pipe,), daemon=True)
        self._copying.start()

    def wait(self) -> None:
        """Block until all of an ended process's output is copied. A daemon that it started may keep the pipe open."""
        self._copying.join(1)

    def last_lines(self) -> list[str]:
        """Those that most likely say why it ended. A stack trace's frames are indented, and would crowd them out."""
        self.wait()
        lines = [line for line in self._last.splitlines() if line.strip()]
        lines = [line for line in lines if not line[0].isspace()] or lines
        return "\n".join(lines[-_SHOWN_LINES:])[-_SHOWN_CHARACTERS:].splitlines()

    def _copy(self, pipe: IO[bytes]) -> None:
        waiting = ""
        with pipe:
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            while data := os.read(pipe.fileno(), _READ_BYTES):
                text = mask(waiting + decoder.decode(data))
                cut = max(text.rfind("\n") + 1, len(text) - _OVERLAP)
                self._write(text[:cut])
                waiting = text[cut:]
        self._write(waiting and f"{waiting}\n")

    def _write(self, text: str) -> None:
        if text:
            self._log.handle(logging.makeLogRecord({"msg": text}))
            self._last = (self._last + text)[-_LAST_CHARACTERS:]
