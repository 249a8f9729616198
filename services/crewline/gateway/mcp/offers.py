"""A workflow or a skill as a model may see and run it: without the parameters that stand for a person's word."""

from __future__ import annotations

import re
from typing import Any

from crewline.gateway.catalogue import Offer
from crewline.gateway.mcp.sizes import size_of
from crewline.protocol import consent
from crewline.protocol.errors import PermissionDenied

_MAX_SCHEMA_BYTES = 4000
_PARAMETER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def schema_of(offer: Offer) -> dict[str, Any]:
    schema = {"type": "object"} | consent.schema_for_a_model(offer.input_schema)
    if hidden := consent.reserved_in(offer.input_schema):
        schema["required"] = [name for name in schema.get("required", ()) if name not in hidden]
    return schema


def suits_any_model(offer: Offer) -> bool:
    """A client or a model provider that dislikes one tool's schema refuses the whole list."""
    schema = schema_of(offer)
    return (
        schema["type"] == "object"
        and not schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "not", "enum"}
        and all(
            _PARAMETER_NAME.fullmatch(key) and isinstance(x, dict) for key, x in schema["properties"].items()
        )
        and size_of(schema) <= _MAX_SCHEMA_BYTES
    )


def check_parameters(offer: Offer, parameters: dict[str, Any]) -> None:
    """The orchestrator checks the rest, against the schema."""
    if given := sorted(parameters.keys() & consent.reserved_in(offer.input_schema)):
        raise PermissionDenied(f"only a person may set {', '.join(given)}")
