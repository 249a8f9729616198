import pytest

from harness.a2a_clients import TRANSPORTS, a2a_client


@pytest.fixture(params=[pytest.param(x, marks=() if x == "GRPC" else pytest.mark.wide) for x in TRANSPORTS])
async def each_peer(request, gateway):
    async with a2a_client(gateway, request.param) as peer:
        yield peer


@pytest.fixture
async def peer(gateway):
    async with a2a_client(gateway, "JSONRPC") as peer:
        yield peer
