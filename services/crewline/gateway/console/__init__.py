"""The web console: pages rendered on the server, with one small script that keeps them current."""

from __future__ import annotations

from starlette.routing import BaseRoute

from crewline.gateway.console import (
    agents,
    assets,
    commands,
    downloads,
    files,
    inbox,
    reruns,
    run,
    runs,
    schedules,
    sessions,
    sign_in,
    signals,
    step,
    workflows,
)
from crewline.gateway.console.visit import not_found

__all__ = ["not_found", "routes"]


def routes() -> list[BaseRoute]:
    modules = (
        assets,
        sign_in,
        runs,
        run,
        step,
        files,
        downloads,
        commands,
        reruns,
        signals,
        inbox,
        workflows,
        agents,
        schedules,
        sessions,
    )
    return [route for module in modules for route in module.ROUTES]
