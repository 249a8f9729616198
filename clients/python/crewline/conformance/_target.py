"""The agent under test, and the token that may be sent to it."""

from __future__ import annotations

import asyncio

import grpc

from crewline.config.addresses import split_address
from crewline.config.configuration import load_agents
from crewline.config.settings import Settings, read_token
from crewline.protocol import masking
from crewline.protocol.errors import ConfigurationError
from crewline.sdk.stand_in import Callee
from crewline.transport import channels
from crewline.v1 import agent_pb2

Metadata = tuple[tuple[str, str], ...]


class Target(Callee):
    """The agent under test."""

    async def describe(self, metadata: Metadata) -> agent_pb2.DescribeResponse | grpc.aio.AioRpcError:
        try:
            request = agent_pb2.DescribeRequest()
            return await self.stub.Describe(request, metadata=metadata, timeout=self.patience)
        except grpc.aio.AioRpcError as error:
            return error

    async def why_not_serving(self) -> str:
        """Why the agent no longer serves, or an empty string."""
        # A process that is about to crash may still answer at once.
        await asyncio.sleep(self.patience / 50)
        answer = await self.describe(self.credential)
        return f"Describe {ended_with(answer)}" if isinstance(answer, grpc.aio.AioRpcError) else ""


def ended_with(error: grpc.aio.AioRpcError) -> str:
    return f"ended with {error.code().name}: {error.details() or ''}".removesuffix(": ")


def connect(address: str, settings: Settings) -> grpc.aio.Channel:
    certificates = channels.certificates_for(address, settings)
    material = certificates.current() if certificates else None
    return channels.dial(address, address, material, settings, ping_rarely=True)


def identity(address: str, settings: Settings) -> tuple[str, str]:
    """The name that is configured for this very address, if any, and the token to send there."""
    split_address(address)
    entries = {name: x for name, x in load_agents(settings.project).items() if x.address == address}
    if len(entries) > 1:
        raise ConfigurationError(f"{' and '.join(entries)} have the same address in crewline.toml")
    name = next(iter(entries), "")
    token = settings.expected_agent_token() or (entries[name].token(name, settings) if name else "")
    if not token:
        raise ConfigurationError(
            f"no agent in crewline.toml has the address {address}, so its token is not known",
            suggested_fix="Set CREWLINE_AGENT_TOKEN or CREWLINE_AGENT_TOKEN_FILE to the token that it expects.",
        )
    home_token = settings.home / "token"
    if token in (settings.given_token(), read_token(home_token) if home_token.exists() else ""):
        raise ConfigurationError(
            "the agent's token is the orchestrator's own, which is never sent to an agent",
            suggested_fix="Give the agent the token from `crewline token --agent NAME`.",
        )
    masking.remember(token)
    return name, token
