"""Points in time as a workflow writes them."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime

_EXAMPLE = "2030-01-31T09:00:00+01:00"


def instant(value: object) -> float:
    """Read an ISO 8601 time that has a zone, as seconds since 1970."""
    moment = None
    if isinstance(value, str):
        with suppress(ValueError):
            moment = datetime.fromisoformat(value.strip())
    if moment is None:
        raise ValueError(f"write a date and a time with its zone, such as {_EXAMPLE}")
    if moment.tzinfo is None:
        raise ValueError(f"the time has no zone; end it with Z or an offset, as in {_EXAMPLE}")
    # Its zone could move a time in the first or the last year beyond what a timestamp holds.
    if not 1970 <= moment.year < 9999:
        raise ValueError("the year must be from 1970 to 9998")
    return moment.timestamp()
