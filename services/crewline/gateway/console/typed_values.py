"""JSON values from what a person typed. Text that could mean two things raises ValueError, with the way out."""

from __future__ import annotations

import re
import unicodedata
from datetime import date, datetime, time, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from crewline.config import lookalikes
from crewline.protocol import payloads, spellings
from crewline.protocol.errors import ParameterInvalid

MAX_TOKEN_BUDGET = 10**15
_MAX_DIGITS = 4000
_INTEGER = re.compile(r"[+-]?[0-9]+")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def integer(text: str) -> int:
    text = _plain(text)
    if not _INTEGER.fullmatch(text):
        raise ValueError("must be a whole number in digits alone, such as 1500")
    return int(text)


def number(text: str) -> Any:
    text = _plain(text)
    if _INTEGER.fullmatch(text):
        return int(text)
    if "," in text:
        raise ValueError("must have no comma: write 1.5 for one and a half, and 1500 for fifteen hundred")
    if not _NUMBER.fullmatch(text):
        raise ValueError("must be a number with no unit or spaces, such as 12.5")
    if spellings.loss(float(text), text):
        raise ValueError("has more digits than a number can keep")
    is_json = re.fullmatch(r"-?(0|[1-9][0-9]*)\.[0-9]+", text)
    return spellings.spell(float(text), text) if is_json else float(text)


def check_budget(tokens: int) -> None:
    if not 0 <= tokens <= MAX_TOKEN_BUDGET:
        raise ParameterInvalid(f"a budget is from 0 to {MAX_TOKEN_BUDGET:,} tokens")


def day(text: str) -> str:
    try:
        return date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise ValueError("must be a date, such as 2030-01-31") from None


def time_of_day(text: str) -> str:
    try:
        return time.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise ValueError("must be a time of day, such as 09:30") from None


def moment(text: str, zone_name: str) -> str:
    """With its offset, as in 2030-01-31T09:00:00+01:00."""
    try:
        typed = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError("must be a date and a time, such as 2030-01-31T09:00") from None
    if typed.tzinfo:
        return typed.isoformat()
    first, second = (typed.replace(tzinfo=_zone(zone_name.strip()), fold=fold) for fold in (0, 1))
    if first.utcoffset() != second.utcoffset():
        offsets = " or ".join(x.isoformat()[-6:] for x in (first, second))
        raise ValueError(f"is in the hour when the clocks change; give {offsets} as the time zone")
    return first.isoformat()


def json_value(text: str) -> Any:
    try:
        payloads.parse(text, "")
        return spellings.parse(text, "")
    except ParameterInvalid as error:
        cause = lookalikes.cause_at(text, error.message, in_bytes=True)
        raise ValueError(
            (error.violations[0].description if error.violations else error.message) + cause
        ) from None


def json_or_text(text: str) -> Any:
    """As the command line reads a parameter of no type, except that broken JSON never passes as text."""
    if not text.lstrip().startswith(("{", "[", '"')):
        try:
            payloads.parse(text, "")
        except ParameterInvalid:
            return free_text(text)
    return json_value(text)


def free_text(text: str) -> str:
    """As typed, but for the line break of someone who pressed Enter to send one line."""
    line = text.rstrip("\n")
    return text if "\n" in line else line


def _plain(text: str) -> str:
    """Without what pasting brings along, and with the digits of any script as ASCII ones."""
    text = lookalikes.retyped(text).strip().replace("\N{MINUS SIGN}", "-")
    if len(text) > _MAX_DIGITS:
        raise ValueError(f"must have at most {_MAX_DIGITS:,} digits")
    return "".join(str(unicodedata.decimal(x, x)) for x in text)


def _zone(name: str) -> tzinfo | None:
    try:
        return datetime.strptime(name, "%z").tzinfo if name.startswith(("+", "-")) else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("needs a time zone, such as UTC, Europe/Berlin or +01:00") from None
