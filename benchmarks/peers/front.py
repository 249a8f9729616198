"""What the peers share: the call of the agent, and the one gRPC method that does a run and gives its result."""

import json
import os
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from crewline.v1 import agent_pb2, agent_pb2_grpc

STEPS = 5
Work = Callable[[Any], Awaitable[Any]]


class Agent:
    """One channel, which all calls reuse."""

    def __init__(self) -> None:
        self._stub = agent_pb2_grpc.AgentServiceStub(grpc.aio.insecure_channel(os.environ["AGENT_ADDRESS"]))
        self._metadata = (("authorization", f"Bearer {os.environ['AGENT_TOKEN']}"),)

    async def rotate(self, text: str) -> str:
        key = uuid.uuid4().hex
        request = agent_pb2.SkillRequest(
            skill_name="rotate",
            parameters={"json": json.dumps({"text": text})},
            idempotency_key=key,
            attempt=1,
        )
        call = self._stub.Execute(metadata=self._metadata, timeout=300)
        await call.write(
            agent_pb2.AgentMessage(
                message_id=key, to_agent="bench", message_type=agent_pb2.MESSAGE_TYPE_REQUEST, request=request
            )
        )
        async for reply in call:
            last = reply
        if not last.HasField("response"):
            raise RuntimeError(f"the agent answered {last}")
        return json.loads(last.response.result.json)["text"]


async def serve(versions: str, **works: Work) -> None:
    """Serve each work as /Peer/NAME, with JSON in and out, and say where on stdout."""

    def handler(work: Work) -> grpc.RpcMethodHandler:
        async def run(request: bytes, context: object) -> bytes:
            return json.dumps(await work(json.loads(request))).encode()

        return grpc.unary_unary_rpc_method_handler(run)

    handlers = {name: handler(work) for name, work in works.items()}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("Peer", handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(json.dumps({"address": f"127.0.0.1:{port}", "versions": versions}), flush=True)
    await server.wait_for_termination()
