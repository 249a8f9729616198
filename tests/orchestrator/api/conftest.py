import grpc
import pytest

from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from crewline.v1.workspace_pb2_grpc import WorkspaceServiceStub


@pytest.fixture
async def raw(stack, client):
    """Calls an RPC with nothing but the generated stubs."""
    await client.workflows()
    with grpc.insecure_channel(stack.info["address"]) as channel:
        rpcs = vars(OrchestratorServiceStub(channel)) | vars(WorkspaceServiceStub(channel))
        yield lambda name, request: rpcs[name](request, metadata=[("authorization", f"Bearer {stack.token}")])
