"""Keeps callers' tokens, cookies and sign-in links out of the log, whichever library's message quotes them.

The process never learns these ahead of time, so `masking`, which hides the secrets that it knows, cannot.
"""

from __future__ import annotations

import logging
import re
from contextvars import ContextVar

from starlette.types import Scope

from crewline.protocol.masking import MASK

current_request: ContextVar[Scope | None] = ContextVar("request", default=None)

_AFTER_A_LEAD = re.compile(r"((?i:bearer) +|/sign-in/(?!links\b))[^\s\"'{]+")
# Shorter parts of a header, such as a cookie's name, are ordinary words.
_SECRET_PART = re.compile(r"[^\s;=\"]{12,}")
_SECRET_HEADER = re.compile(rb"authorization|cookie|token|secret|signature")


def redact_logs() -> None:
    for handler in logging.getLogger().handlers:
        handler.addFilter(_redact_record)


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = _redact(record.getMessage()), None
    if record.exc_info:
        record.exc_text = _redact(logging.Formatter().formatException(record.exc_info))
    return True


def _redact(text: str) -> str:
    if request := current_request.get():
        values = [
            value.decode("latin-1") for name, value in request["headers"] if _SECRET_HEADER.search(name)
        ]
        if request["path"].startswith("/sign-in/"):
            values.append(request["path"].removeprefix("/sign-in/"))
        for secret in _SECRET_PART.findall(" ".join(values)):
            text = text.replace(secret, MASK)
    return _AFTER_A_LEAD.sub(rf"\1{MASK}", text)
