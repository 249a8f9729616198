"""The API over HTTP, for programs."""

from __future__ import annotations

from starlette.routing import BaseRoute

from crewline.config.settings import Settings


def routes(settings: Settings) -> list[BaseRoute]:
    return []
