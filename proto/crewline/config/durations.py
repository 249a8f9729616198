"""Lengths of time as people write them."""

import re

LONGEST = 365 * 86_400

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_PART = r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|s|m|h|d) ?"
PATTERN = f"({_PART})+"


def seconds(value: object) -> float:
    """Read "1h30m" and the like, or a number of seconds."""
    if isinstance(value, str) and re.fullmatch(PATTERN, value := " ".join(value.split())):
        value = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, value))
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= LONGEST:
        raise ValueError("write a time such as 500ms, 30s, 5m or 1h30m, of at most 365d")
    return value
