"""Webhooks: `POST /hooks/NAME` starts a workflow or signals a run, as `[hooks.NAME]` in crewline.toml says."""

from crewline.gateway.http.hooks.endpoint import routes

__all__ = ["routes"]
