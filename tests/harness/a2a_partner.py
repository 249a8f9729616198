"""An A2A agent on the official Python SDK. A request's first word picks what it does, and its link can be broken."""

import asyncio
import json
import socket
import threading
from collections import defaultdict

import grpc
import uvicorn
from a2a.compat.v0_3 import a2a_v0_3_pb2_grpc
from a2a.compat.v0_3.grpc_handler import CompatGrpcHandler
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import a2a_pb2 as a2a
from a2a.types import a2a_pb2_grpc
from a2a.types.a2a_pb2 import Part
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

SKILLS = [
    {"id": "Plan a trip/v2", "name": "Trips", "description": "Plans trips.", "tags": ["travel"]},
    {"id": "ask", "name": "Ask", "description": "Answers anything.", "tags": ["any"]},
]


class Executor(AgentExecutor):
    def __init__(self, partner):
        self.partner = partner

    async def execute(self, context, queue):
        message, task = context.message, context.current_task
        self.partner.received.append(message)
        updater = TaskUpdater(queue, context.task_id, context.context_id)
        history = [x for x in task.history if x.message_id != message.message_id] if task else []
        said = [x for x in (*history, message) if x.role == a2a.ROLE_USER]
        word, _, rest = said[0].parts[0].text.partition(" ")
        if word == "plain":
            reply = a2a.Message(message_id="1", role=a2a.ROLE_AGENT, context_id=context.context_id)
            reply.parts.append(Part(text=rest))
            return await queue.enqueue_event(reply)
        if not task:
            status = a2a.TaskStatus(state=a2a.TASK_STATE_SUBMITTED)
            ids = {"id": context.task_id, "context_id": context.context_id}
            await queue.enqueue_event(a2a.Task(**ids, status=status, history=[message]))
        await updater.start_work(updater.new_agent_message([Part(text="working")]))
        return await getattr(self, word)(updater, rest, said)

    async def cancel(self, context, queue):
        self.partner.cancelled.append(context.task_id)
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()

    async def echo(self, updater, rest, said):
        await updater.add_artifact(list(said[0].parts))
        await updater.complete()

    async def chunks(self, updater, gate, said):
        await updater.add_artifact([Part(text="one ")], "text", "story")
        await updater.add_artifact([Part(raw=b"\xff1", filename="a.bin")], "file")
        while gate and gate not in self.partner.open_gates:
            await asyncio.sleep(0.01)
        await updater.add_artifact([Part(text="two")], "text", append=True)
        await updater.add_artifact([Part(raw=b"\xff2", filename="a.bin")], "file", append=True)
        await updater.complete()

    async def give(self, updater, parts, said):
        await updater.add_artifact([ParseDict(x, Part()) for x in json.loads(parts)])
        await updater.complete()

    async def interview(self, updater, count, said):
        """Asks in the same words each time."""
        if len(said) <= int(count):
            return await updater.requires_input(updater.new_agent_message([Part(text="And then?")]))
        await updater.add_artifact([Part(text=", ".join(x.parts[0].text for x in said[1:]))])
        return await updater.complete()

    async def terse(self, updater, count, said):
        """Likewise, with no message and no timestamp."""
        if len(said) > int(count):
            return await self.interview(updater, count, said)
        ids = {"task_id": updater.task_id, "context_id": updater.context_id}
        status = a2a.TaskStatus(state=a2a.TASK_STATE_INPUT_REQUIRED)
        return await updater.event_queue.enqueue_event(a2a.TaskStatusUpdateEvent(**ids, status=status))

    async def form(self, updater, rest, said):
        if len(said) == 1:
            form = ParseDict({"data": {"fields": ["seats"]}}, Part())
            return await updater.requires_input(updater.new_agent_message([form]))
        await updater.add_artifact(list(said[-1].parts))
        return await updater.complete()

    async def end(self, updater, rest, said):
        state, _, words = rest.partition(" ")
        message = updater.new_agent_message([Part(text=words)])
        await updater.update_status(a2a.TaskState.Value(f"TASK_STATE_{state}"), message)


class Partner:
    """Serves in a thread. `url(NAME)` has the card of that name in `cards`.

    `faults` has, for each JSON-RPC method, what happens to its next requests: a Response is sent in place of the
    agent's; "lose" drops the reply; "hold" never sends it; "cut" ends it after its first event;
    "delay" keeps the request back until the gate "link" is open.
    """

    def __init__(self, port=0):
        self._socket = socket.create_server(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.origin = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()))
        self.reset()

    def reset(self):
        self.received, self.cancelled, self.headers, self.open_gates = [], [], [], set()
        self.faults = defaultdict(list)

    def __enter__(self):
        self._thread.start()
        assert self._ready.wait(60)
        return self

    def __exit__(self, *_):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()

    def url(self, card="jsonrpc"):
        return f"{self.origin}/cards/{card}"

    def card(self, url, binding="JSONRPC", version="1.0", streaming=True):
        card = {"name": "Partner", "description": "Helps.", "version": "1", "skills": SKILLS}
        card |= {"defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"]}
        card["capabilities"] = {"streaming": streaming}
        if version == "0.3":
            return card | {"url": url, "preferredTransport": binding, "protocolVersion": "0.3.0"}
        interface = {"url": url, "protocolBinding": binding, "protocolVersion": version}
        return card | {"supportedInterfaces": [interface]}

    async def _serve(self):
        partner = self

        class Recorder(grpc.aio.ServerInterceptor):
            async def intercept_service(self, go_on, details):
                partner.headers.append(dict(details.invocation_metadata))
                return await go_on(details)

        grpc_server = grpc.aio.server(interceptors=[Recorder()])
        self.grpc_address = f"127.0.0.1:{grpc_server.add_insecure_port('127.0.0.1:0')}"
        places = {
            "JSONRPC": f"{self.origin}/rpc",
            "HTTP+JSON": f"{self.origin}/rest",
            "GRPC": self.grpc_address,
        }
        self.cards = {"polling": self.card(places["JSONRPC"], streaming=False)}
        for name, (binding, url) in zip(("jsonrpc", "rest", "grpc"), places.items(), strict=True):
            self.cards |= {name: self.card(url, binding), f"old-{name}": self.card(url, binding, "0.3")}
        card = ParseDict(self.cards["jsonrpc"], a2a.AgentCard())
        handler = DefaultRequestHandler(Executor(self), InMemoryTaskStore(), card)
        a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), grpc_server)
        a2a_v0_3_pb2_grpc.add_A2AServiceServicer_to_server(CompatGrpcHandler(handler), grpc_server)
        self._app = Starlette(
            routes=[
                Route("/cards/{name}/.well-known/agent-card.json", self._send_card),
                Route("/files/{name}", lambda request: Response(b"fetched")),
                Route("/redirect", lambda request: RedirectResponse(request.query_params["to"])),
                *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True),
                *create_rest_routes(handler, enable_v0_3_compat=True, path_prefix="/rest"),
            ]
        )
        config = uvicorn.Config(self._link, interface="asgi3", lifespan="off", ws="none", log_config=None)
        self._server = uvicorn.Server(config)
        await grpc_server.start()
        self._ready.set()
        await self._server.serve([self._socket])
        await grpc_server.stop(None)
        await handler.aclose()

    async def _send_card(self, request):
        card = self.cards.get(request.path_params["name"], Response(status_code=404))
        return card if isinstance(card, Response) else JSONResponse(card)

    async def _link(self, scope, receive, send):
        request = Request(scope, receive)
        self.headers.append(dict(request.headers))
        if scope["path"] != "/rpc":
            return await self._app(scope, receive, send)
        unread = [{"type": "http.request", "body": await request.body()}]
        faults = self.faults[(await request.json())["method"]]
        fault, passed = faults.pop(0) if faults else None, []

        while fault == "delay" and "link" not in self.open_gates:
            await asyncio.sleep(0.01)

        async def receive_again():
            return unread.pop() if unread else await receive()

        async def send_or_not(message):
            passed.append(message)
            if fault in (None, "delay") or (fault == "cut" and len(passed) <= 2):
                await send(message)
            if len(passed) == 2 and fault == "cut":
                await send({"type": "http.response.body"})
            if len(passed) == 2 and fault == "lose":
                await Response(status_code=502)(scope, receive, send)

        if isinstance(fault, Response):
            return await fault(scope, receive_again, send)
        await self._app(scope, receive_again, send_or_not)
        return await receive() if fault == "hold" else None
