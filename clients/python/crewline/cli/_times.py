"""Points in time as people type them."""

from contextlib import suppress
from datetime import datetime, time, timedelta

from crewline.config import durations, lookalikes
from crewline.protocol.errors import ParameterInvalid

_DAYS_AGO = {"today": 0, "yesterday": 1}


def read_time(text: str, option: str, now: datetime) -> datetime:
    """A date, a time of today, both, or how long ago. One without a zone is local."""
    words = " ".join(text.split())
    with suppress(ValueError):
        return now - timedelta(seconds=durations.seconds(words.lower().removesuffix(" ago")))
    today = now.astimezone().date()
    if words.lower() in _DAYS_AGO:
        return datetime.combine(today - timedelta(days=_DAYS_AGO[words.lower()]), time()).astimezone()
    written = words.upper().replace(" UTC", "Z").replace(" +", "+")
    with suppress(ValueError, OverflowError):
        if ":" in written[:3]:
            clock = time.fromisoformat(f"0{written}" if written[1:2] == ":" else written)
            return datetime.combine(today, clock).astimezone()
        return datetime.fromisoformat(written).astimezone()
    raise ParameterInvalid(
        f"{option}: {lookalikes.cause(text) or f'{text!r} is not a time'}",
        suggested_fix="Write how long ago, as in 90m or 7d, or a time: 09:00, 2030-01-31, 2030-01-31T09:00+01:00.",
    )
