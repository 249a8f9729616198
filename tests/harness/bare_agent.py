"""An agent on gRPC and the stubs alone. It is correct unless it is given a fault, or a habit that is allowed."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from crewline.v1 import agent_pb2, agent_pb2_grpc
from crewline.v1.agent_pb2 import AgentMessage
from crewline.v1.values_pb2 import FileChunk, Json, Skill, SkillError

TOKEN = "the-bare-agents-token"

INPUT = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
INPUTS = {
    "bad-schema": {"type": "int"},
    "dangling-ref": {"properties": {"n": {"$ref": "#/$defs/gone"}}},
    "remote-ref": {"properties": {"n": {"$ref": "http://127.0.0.1:1/n.json"}}},
    "ref-loop": {"$ref": "#"},
    "inner-ref-loop": {"properties": {"n": {"$ref": "#/properties/n"}}},
    "text-input": {"type": "string"},
}
STRAY = {
    "wrong-type": AgentMessage(message_type=agent_pb2.MESSAGE_TYPE_ERROR, progress={}),
    "no-payload": AgentMessage(message_id="empty"),
    "bad-partial": AgentMessage(progress={"partial_result": Json(json="NaN")}),
    "bad-path": AgentMessage(file=FileChunk(path="../out")),
    "file-cut-short": AgentMessage(file=FileChunk(path="out", more=True)),
    "cancels-no-call": AgentMessage(cancel_call={"call_id": "other"}),
    "sends-stop": AgentMessage(stop={}),
    "same-id-twice": AgentMessage(message_id="ask", progress={}),
}
CLAIM_STOP = ("confirms-stop", "ignores-stop", "aborts-at-stop", "stop-is-a-yes")


def error(code, message="", **more):
    return AgentMessage(error=SkillError(code=code, message=message, **more))


class BareAgent:
    def __init__(self, fault):
        self.fault = fault
        self.work = []
        """The parameters of each start of the skill."""
        self.keys = []
        self.answers = []
        self.tokens = set()
        self.busy = asyncio.Lock()

    async def Check(self, request, context):
        if self.fault == "health-needs-token":
            await self.admit(context, "health")
        return health_pb2.HealthCheckResponse(
            status="NOT_SERVING" if self.fault == "unhealthy" else "SERVING"
        )

    List = Watch = Check

    async def admit(self, context, method):
        given = dict(context.invocation_metadata()).get("authorization")
        self.tokens.add(given)
        if self.fault == f"open-{method}" or (given and self.fault == f"any-token-{method}"):
            return
        if given != f"Bearer {TOKEN}":
            vague = self.fault == f"vague-{method}"
            await context.abort(grpc.StatusCode.UNKNOWN if vague else grpc.StatusCode.UNAUTHENTICATED, "no")

    async def Describe(self, request, context):
        await self.admit(context, "describe")
        if self.fault == "describe-hangs":
            await asyncio.Event().wait()
        skill = Skill(
            name="dou ble" if self.fault == "bad-name" else "double",
            input_schema=Json(json=json.dumps(INPUTS.get(self.fault, INPUT))),
            output_schema=Json(json=json.dumps(INPUT)),
        )
        if self.fault == "struct-forms":
            skill.input_schema.fields.update(INPUT)
        return agent_pb2.DescribeResponse(
            name="bare",
            skills=[skill] * (1 + (self.fault == "twins")),
            confirms_stop=self.fault in CLAIM_STOP,
        )

    async def Execute(self, requests, context):
        if self.fault != "token-after-message":
            await self.admit(context, "execute")
        first = await context.read()
        if self.fault == "token-after-message":
            await self.admit(context, "execute")
        if first is grpc.aio.EOF:
            if self.fault == "dies-of-empty-stream":
                self.stopping = asyncio.create_task(self.server.stop(0))
            return
        if self.fault == "waits-for-eof":
            await context.read()
        if answer := await self.answer(first.request, context):
            answer.context.request_id = "" if self.fault == "no-request-id" else first.message_id
            answer.message_id = first.message_id if self.fault == "echoes-id" else ""
            await context.write(answer)

    async def answer(self, request, context):
        parameters = None
        with suppress(ValueError):
            parameters = json.loads(request.parameters.json)
        if parameters is None and self.fault in ("parses-first", "ignores-name"):
            return error("PARAMETER_INVALID")
        if request.skill_name != "double" and self.fault != "ignores-name":
            return await self.unknown(context)
        if not isinstance(parameters["n"], int):
            if self.fault == "crashes-on-parameters":
                await context.abort(grpc.StatusCode.UNKNOWN, "TypeError")
            if self.fault != "takes-any-parameters":
                return error("PARAMETER_INVALID")
        self.work.append(parameters)
        self.keys.append(request.idempotency_key)
        await self.busy.acquire()
        short = context.time_remaining() < 3
        answer = None
        try:
            answer = await self.double(parameters["n"], context)
        finally:
            # The first attempt to be cut off is the one that gets EOF.
            self.cut_off = getattr(self, "cut_off", 0) + (answer is None)
            stuck = {"stuck-after-cancel": self.cut_off == 2, "stuck-after-deadline": short}.get(self.fault)
            if answer or not stuck:
                self.busy.release()
        return answer

    async def unknown(self, context):
        match self.fault:
            case "refuses-by-status":
                await context.abort(grpc.StatusCode.NOT_FOUND, "no such skill")
            case "no-execute":
                await context.abort(grpc.StatusCode.UNIMPLEMENTED, "")
            case "unknown-succeeds":
                return AgentMessage(response={})
            case "unknown-unanswered":
                return None
            case "rude":
                return error("SKILL_NOT_FOUND", f"\x1b[2J\npassed {TOKEN}" + "!" * 10**6, retryable=True)
        return error("SKILL_NOT_FOUND")

    async def double(self, n, context):
        if self.fault in STRAY:
            await context.write(STRAY[self.fault])
        while self.fault == "floods":
            await context.write(AgentMessage(progress={}))
        while self.fault == "floods-requests":
            await context.write(AgentMessage(message_id=str(len(self.answers)), checkpoint={}))
            self.answers.append(None)
        if self.fault == "silent-and-slow":
            await asyncio.sleep(1)
        elif self.fault != "instant" and not await self.ask(context):
            return None
        match self.fault:
            case "never-answers":
                return None
            case "no-code":
                return error("")
            case "refused-result":
                return error("RESULT_INVALID", after_success=True)
            case "own-error":
                return error("TOO_ODD")
            case "struct-forms":
                return AgentMessage(response={"result": {"fields": {"n": 2}}})
        result = {"n": "two" if self.fault == "wrong-result" else 2}
        return AgentMessage(response={"result": Json(json=json.dumps(result))})

    async def ask(self, context):
        asks = {"asks": {"approval": {"question": "Sure?"}}, "calls": {"call": {"skill": "other/do"}}}
        asks["stop-is-a-yes"] = asks["asks"]
        payload = asks.get(self.fault.removesuffix("-and-goes-on"), {"checkpoint": {}})
        await context.write(AgentMessage(message_id="ask", **payload))
        if self.fault == "asks-and-goes-on":
            return True
        answer = await context.read()
        if answer is not grpc.aio.EOF and answer.HasField("stop"):
            if self.fault == "aborts-at-stop":
                await context.abort(grpc.StatusCode.CANCELLED, "stopped")
            if self.fault == "ignores-stop":
                await context.read()
            return self.fault == "stop-is-a-yes"
        if answer is not grpc.aio.EOF:
            self.answers.append(answer)
            return True
        if self.fault == "hangs-at-eof":
            await asyncio.Event().wait()
        return self.fault == "eof-is-an-answer"


@asynccontextmanager
async def bare_agent(fault=""):
    agent = BareAgent(fault)
    options = [] if fault == "small-messages" else [("grpc.max_receive_message_length", 96 << 20)]
    server = agent.server = grpc.aio.server(options=options)
    agent_pb2_grpc.add_AgentServiceServicer_to_server(agent, server)
    if fault != "no-health":
        health_pb2_grpc.add_HealthServicer_to_server(agent, server)
    agent.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    if fault == "absent":
        await server.start()
        await server.stop(0)
        yield agent
        return
    await server.start()
    try:
        yield agent
    finally:
        await server.stop(0)
