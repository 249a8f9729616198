"""The templates, and the functions that they use. Every value is escaped."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from starlette.responses import HTMLResponse, Response

from crewline.gateway.console import summary, values
from crewline.gateway.console.assets import asset_url
from crewline.gateway.console.label_search import format_label
from crewline.protocol.summaries import summary_of


def url(*segments: object, **query: object) -> str:
    """An address in the console: url("runs", run_id, "step", id=step_id). Empty parameters are left out."""
    path = "/" + "/".join(quote(str(segment), safe="") for segment in segments)
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    return f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days} d {hours} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {whole_seconds} s"


def size(count: int) -> str:
    if count < 1024:
        return f"{count:,} B"
    return f"{count / 1024:.1f} KiB" if count < 1024**2 else f"{count / 1024**2:,.1f} MiB"


def sentence(text: str) -> str:
    """One of the API's messages, which start in lower case and have no full stop, as a sentence."""
    first_word = text.partition(" ")[0]
    text = text[:1].upper() + text[1:] if first_word.isalpha() else text
    return text if text.endswith((".", "?", "!", ":")) or not text else f"{text}."


def _utc(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals.update(url=url, asset_url=asset_url, format_label=format_label)
templates.filters.update(
    duration=duration, sentence=sentence, utc=_utc, number="{:,}".format, outline=values.outline
)
templates.globals.update(summary_of=summary_of)
templates.filters.update(size=size, lay_out_summary=summary.lay_out, split_links=summary.split_links)


def render(template: str, status: int = 200, /, **context: Any) -> Response:
    # JSON can hold half of a surrogate pair, which UTF-8 cannot.
    return HTMLResponse(templates.get_template(template).render(context).encode(errors="replace"), status)
