"""The console's style sheet, script and icon. Each is the files of its type in static/, joined in name order."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@cache
def _content(suffix: str) -> bytes:
    return b"\n".join(file.read_bytes() for file in sorted(_FOLDER.glob(f"*.{suffix}")))


@cache
def asset_url(suffix: str) -> str:
    """It changes with the content, so browsers may keep what they fetched."""
    return f"/static/console.{suffix}?v={hashlib.sha256(_content(suffix)).hexdigest()[:12]}"


async def _serve(request: Request) -> Response:
    suffix = request.url.path.rpartition(".")[2]
    headers = {"cache-control": "max-age=31536000, immutable"}
    return Response(_content(suffix), headers=headers, media_type=_MEDIA_TYPES[suffix])


ROUTES = [Route(f"/static/console.{suffix}", _serve) for suffix in _MEDIA_TYPES]
