"""Lengths of time as people write them."""

import re
from contextlib import suppress

MAX_SECONDS = 365 * 86_400

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_PART = r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|s|m|h|d) ?"
PATTERN = f"({_PART})+"


def seconds(value: object) -> float:
    """Read "1h30m" and the like, or a number of seconds."""
    if isinstance(value, str) and re.fullmatch(PATTERN, value := " ".join(value.split())):
        value = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, value))
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MAX_SECONDS:
        raise ValueError("write a time such as 500ms, 30s, 5m or 1h30m, of at most 365d")
    return value


def rate(value: object) -> tuple[int, float]:
    """Read "100/1m" and the like as a count and a number of seconds."""
    count, _, period = value.partition("/") if isinstance(value, str) else ("", "", "")
    if re.fullmatch(r" ?[1-9][0-9]{0,6} ?", count):
        with suppress(ValueError):
            if length := seconds(f"1{period.strip()}" if period.strip() in _UNITS else period):
                return int(count), length
    raise ValueError("write a rate such as 10/1s or 100/1m")


def shown(length: float) -> str:
    """A number of seconds as a person would write it, in its two largest units."""
    if length < 60:
        return f"{length:.3g}s"
    parts, left = [], round(length)
    for unit in "dhms":
        count, left = divmod(left, int(_UNITS[unit]))
        parts += [f"{count}{unit}"] if count else []
    return "".join(parts[:2])
