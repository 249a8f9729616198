"""What the gateway and the A2A adapter agree on beyond A2A itself. See docs/guides/a2a.md."""

from __future__ import annotations

EXTENSION = "urn:crewline:a2a:1"
"""On the card of an agent that keeps the gateway's promises. A client need not activate it."""

JSON = "application/json"


def is_json(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().lower() == JSON
