"""The orchestrator's end of Execute streams, worked by hand against an SDK agent on a loopback port."""

from contextlib import asynccontextmanager

import grpc
from pydantic import BaseModel

from crewline.config.settings import Settings
from crewline.protocol import messages
from crewline.sdk import Agent, SkillContext
from crewline.sdk._drain import Drain
from crewline.sdk._service import agent_service
from crewline.server import serve
from crewline.transport import channels
from crewline.v1 import agent_pb2_grpc
from crewline.v1.agent_pb2 import AgentMessage

TOKEN = "the-token-of-these-streams"


class Nothing(BaseModel):
    pass


class Stream:
    def __init__(self, call):
        self.call = call

    async def send(self, answers=None, **payload):
        message = AgentMessage(task="step", **payload)
        await self.call.write(
            messages.seal(message, "orchestrator", "a", answers.message_id if answers else "")
        )

    async def read(self, kind):
        """The next message, which must be of this kind."""
        message = await self.call.read()
        assert isinstance(message, AgentMessage) and messages.kind(message) == kind, message
        return message

    async def rest(self):
        """The messages up to the stream's end, which must be OK."""
        found = []
        while isinstance(message := await self.call.read(), AgentMessage):
            found.append(message)
        assert await self.call.code() == grpc.StatusCode.OK
        return found


@asynccontextmanager
async def serving(work, returns=object, drain=None, plain=False):
    """Serve `work(ctx)` as an async or a `plain` skill, and give a function that starts an attempt of it."""

    async def skill(params: Nothing, ctx: SkillContext):
        return await work(ctx)

    def plain_skill(ctx):
        return work(ctx)

    function = plain_skill if plain else skill
    function.__annotations__["return"] = returns
    agent, settings, drain = Agent("a"), Settings.model_construct(), drain or Drain()
    agent.skill("skill")(function)
    async with (
        serve([agent_service(agent, drain)], settings, token=TOKEN, metrics_port=None) as server,
        channels.open_channel(server.address, settings) as channel,
    ):

        async def start(**request):
            stub = agent_pb2_grpc.AgentServiceStub(channel)
            stream = Stream(stub.Execute(metadata=channels.call_metadata(TOKEN), timeout=60))
            await stream.send(request={"skill_name": "skill", "idempotency_key": "key", **request})
            return stream

        yield start
    await drain.unwound()
