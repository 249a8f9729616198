"""A workflow or a skill as a model may see and run it: without the parameters that stand for a person's word."""

from __future__ import annotations

from typing import Any

from crewline.gateway.catalogue import Offer
from crewline.protocol import consent
from crewline.protocol.errors import PermissionDenied


def schema_of(offer: Offer) -> dict[str, Any]:
    schema = {"type": "object"} | consent.schema_for_a_model(offer.input_schema)
    if hidden := consent.reserved_in(offer.input_schema):
        schema["required"] = [name for name in schema.get("required", ()) if name not in hidden]
    return schema


def check_parameters(offer: Offer, parameters: dict[str, Any]) -> None:
    """The orchestrator checks the rest, against the schema."""
    if given := sorted(parameters.keys() & consent.reserved_in(offer.input_schema)):
        raise PermissionDenied(f"only a person may set {', '.join(given)}")
