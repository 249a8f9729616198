"""The API over HTTP, for programs."""

from __future__ import annotations

from starlette.routing import BaseRoute

from crewline.config.settings import Settings
from crewline.gateway.http import downloads, events, hooks, rpcs, uploads


def routes(settings: Settings) -> list[BaseRoute]:
    return [*rpcs.ROUTES, *events.ROUTES, *downloads.ROUTES, *uploads.ROUTES, *hooks.routes(settings)]
