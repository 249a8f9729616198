"""The agents: their health, their queues and their skills."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from starlette.responses import Response

from crewline.client import AgentInfo
from crewline.gateway.console.schema_shapes import Shape, Shapes
from crewline.gateway.console.visit import Visit, page
from crewline.protocol import payloads
from crewline.protocol.errors import NotFound
from crewline.v1 import orchestrator_pb2 as pb

_TYPE_WORDS = {"string": "text", "integer": "whole number", "boolean": "yes or no", "array": "list"}


@dataclass(frozen=True)
class _Property:
    """A row in the table of a skill's parameters or of its result."""

    name: str
    type: str
    required: bool
    default: str
    description: str


async def _list(visit: Visit) -> Response:
    return await visit.render("agents.html", agents=await _read_agents(visit))


async def _agent(visit: Visit) -> Response:
    name = visit.path("name")
    agent = next((x for x in await _read_agents(visit) if x.name == name), None)
    if agent is None:
        raise NotFound(f"there is no agent named {name!r}")
    return await visit.render("agent.html", agent=agent, properties_of=_properties)


async def _read_agents(visit: Visit) -> list[AgentInfo]:
    """A page that is left open must not start idle agents, or keep them from stopping."""
    request = pb.ListAgentsRequest(passive=visit.is_refresh)
    response = await visit.client.connection.call(lambda x: x.runs.ListAgents, request)
    return [AgentInfo.from_message(x) for x in response.agents]


def _properties(schema: Any) -> list[_Property]:
    shapes = Shapes(schema)
    whole = shapes.of(schema).keywords
    rows = []
    for name, inner in whole.get("properties", {}).items():
        shape = shapes.of(inner)
        shows_default = shape.keywords.get("default") is not None and not shapes.has_secrets(inner)
        default = payloads.dump(shape.keywords["default"]) if shows_default else ""
        words = _type_in_words(shape)
        if shape.type == "array" and "items" in shape.keywords:
            words = f"list ({_type_in_words(shapes.of(shape.keywords['items']))})"
        description = shape.keywords.get("description", "")
        rows.append(_Property(name, words, name in whole.get("required", ()), default, description))
    return rows


def _type_in_words(shape: Shape) -> str:
    if shape.is_secret:
        return "secret"
    if shape.choices and shape.type != "boolean":
        return "one of " + ", ".join(name for _, name in shape.choices)
    return " or ".join(_TYPE_WORDS.get(x, x) for x in sorted(shape.types)) or "any"


ROUTES = [page("/agents", _list), page("/agents/{name}", _agent)]
