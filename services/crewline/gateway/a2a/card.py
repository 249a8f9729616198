"""The agent card. The gateway has no token of its own, so only a caller with one is shown the workflows and skills."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

from a2a.types import a2a_pb2 as a2a
from a2a.utils.constants import PROTOCOL_VERSION_1_0

from crewline.gateway.a2a.addresses import PATH, Addresses
from crewline.gateway.a2a.jobs import ANY_SKILL
from crewline.gateway.catalogue import Offer
from crewline.protocol import payloads
from crewline.protocol.a2a import EXTENSION, JSON

_DESCRIPTION = (
    "Runs durable workflows and the skills of its agents. The extended card lists them. To run one, put its id in "
    'the message\'s metadata as "skill" and its parameters in a data part, or send the one data part '
    '{"skill": ID, "parameters": {...}}. File parts become the files that it works on.'
)
_BY_SENTENCE = (
    "Runs the workflow or skill that a short sentence names, with the parameters in the sentence. "
    "If it could mean anything else, nothing is run, and the error lists what came close."
)
_PROMISES = (
    f"A repeated message id gives the same task. A text part of the type {JSON} does for a data part, and keeps "
    'large integers exact. An answer may name its question in the metadata as "question". The artifact "gaps" '
    "lists what was not done or not checked."
)
_MODES = ("text/plain", JSON, "*/*")


def card(addresses: Addresses, offers: Sequence[Offer] = ()) -> a2a.AgentCard:
    url = addresses.origin + PATH
    bearer = a2a.HTTPAuthSecurityScheme(scheme="Bearer", description="A token from `crewline token add`.")
    any_skill = a2a.AgentSkill(id=ANY_SKILL, name="Run by sentence", description=_BY_SENTENCE, tags=["text"])
    return a2a.AgentCard(
        name="Crewline",
        description=_DESCRIPTION,
        version=_version(),
        supported_interfaces=[
            a2a.AgentInterface(url=address, protocol_binding=binding, protocol_version=PROTOCOL_VERSION_1_0)
            for binding, address in (("JSONRPC", url), ("HTTP+JSON", url), ("GRPC", addresses.grpc))
            if address
        ],
        capabilities=a2a.AgentCapabilities(
            streaming=True,
            push_notifications=False,
            extended_agent_card=True,
            extensions=[a2a.AgentExtension(uri=EXTENSION, description=_PROMISES)],
        ),
        security_schemes={"bearer": a2a.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[a2a.SecurityRequirement(schemes={"bearer": a2a.StringList()})],
        default_input_modes=_MODES,
        default_output_modes=_MODES,
        skills=[*map(_skill, offers), any_skill],
    )


def _skill(offer: Offer) -> a2a.AgentSkill:
    # A2A's skills have no field for a schema. In the description, a model sees it too.
    schema = f"Parameters, as a JSON Schema: {payloads.dump(offer.input_schema)}"
    agent, is_skill, _ = offer.name.partition("/")
    return a2a.AgentSkill(
        id=offer.name,
        name=offer.name,
        description=f"{offer.description}\n\n{schema}".lstrip(),
        tags=["skill", agent] if is_skill else ["workflow"],
    )


@cache
def _version() -> str:
    return version("crewline")
