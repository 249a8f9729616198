"""The official A2A SDK's client, set up from the gateway's card as another framework would."""

import os
import uuid
from contextlib import asynccontextmanager

# Unless its old tracing is off, importing the SDK warns.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")

import grpc
from a2a.client import A2ACardResolver, ClientCallContext, ClientConfig, ClientFactory
from a2a.types import a2a_pb2 as a2a
from google.protobuf.json_format import MessageToDict, ParseDict

TRANSPORTS = ("JSONRPC", "HTTP+JSON", "GRPC")


def message(*parts, id=None, task="", context="", **metadata):
    """A text is a text part, and any other value that is not a Part already is a data part."""
    made = a2a.Message(
        message_id=id or uuid.uuid4().hex, role=a2a.ROLE_USER, task_id=task, context_id=context
    )
    for part in parts:
        is_made = isinstance(part, a2a.Part)
        made.parts.append(
            part if is_made else ParseDict({"text" if isinstance(part, str) else "data": part}, a2a.Part())
        )
    if metadata:
        made.metadata.update(metadata)
    return made


def script(*actions, value=None, files=(), **keys):
    """A message for a puppet."""
    return message({"script": list(actions), "value": value}, *files, skill="a/do", **keys)


def state(task):
    return a2a.TaskState.Name(task.status.state).removeprefix("TASK_STATE_")


def value_of(part):
    return MessageToDict(part.data) if part.HasField("data") else part.text


def artifact(task, name):
    return next(x for x in task.artifacts if x.name == name)


def result(task):
    assert state(task) == "COMPLETED", task
    return value_of(artifact(task, "result").parts[0])


def told(task):
    """The text and the data of the task's status."""
    return [value_of(part) for part in task.status.message.parts]


class Peer:
    def __init__(self, card, blocking, streaming, token):
        self.card, self.client, self._streaming = card, blocking, streaming
        self._headers = {"authorization": f"Bearer {token}"} if token else {}

    def context(self):
        return ClientCallContext(service_parameters=dict(self._headers))

    async def send(self, message, **configuration):
        request = a2a.SendMessageRequest(message=message, configuration=configuration)
        [reply] = [x async for x in self.client.send_message(request, context=self.context())]
        return reply.task

    def stream(self, message):
        return self._streaming.send_message(a2a.SendMessageRequest(message=message), context=self.context())

    def subscribe(self, task_id):
        return self._streaming.subscribe(a2a.SubscribeToTaskRequest(id=task_id), context=self.context())

    async def get(self, task_id):
        return await self.client.get_task(a2a.GetTaskRequest(id=task_id), context=self.context())

    async def cancel(self, task_id):
        return await self.client.cancel_task(a2a.CancelTaskRequest(id=task_id), context=self.context())

    async def list(self, **filters):
        return await self.client.list_tasks(a2a.ListTasksRequest(**filters), context=self.context())

    async def extended_card(self):
        return await self.client.get_extended_agent_card(
            a2a.GetExtendedAgentCardRequest(), context=self.context()
        )


@asynccontextmanager
async def a2a_client(gateway, transport, token=None, open_channel=grpc.aio.insecure_channel):
    """The token is the home's unless one is given. "" sends none."""
    async with gateway.http("") as http:
        card = await A2ACardResolver(http, gateway.url).get_agent_card()
        clients = [
            ClientFactory(
                ClientConfig(
                    streaming=streaming,
                    httpx_client=http,
                    supported_protocol_bindings=[transport],
                    grpc_channel_factory=open_channel,
                )
            ).create(card)
            for streaming in (False, True)
        ]
        try:
            yield Peer(card, *clients, gateway.token() if token is None else token)
        finally:
            for client in clients:
                await client.close()
