"""The API over HTTP, for programs."""

from __future__ import annotations

from starlette.routing import BaseRoute

from crewline.config.settings import Settings
from crewline.gateway.http import uploads


def routes(settings: Settings) -> list[BaseRoute]:
    return [*uploads.ROUTES]
