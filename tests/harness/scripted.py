"""A stand-in for an orchestrator behind the real server, for tests of the link to it."""

import asyncio

from crewline.protocol.states import State
from crewline.server import Service, caller
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import orchestrator_pb2_grpc, run_pb2


class Scripted(orchestrator_pb2_grpc.OrchestratorServiceServicer):
    def __init__(self):
        self.service = Service(
            "crewline.v1.OrchestratorService",
            self,
            orchestrator_pb2_grpc.add_OrchestratorServiceServicer_to_server,
        )
        self.calls, self.callers, self.certificates = [], [], []
        self._events = asyncio.Queue()

    def emit(self, sequence):
        self._events.put_nowait(run_pb2.Event(sequence=sequence, type="progress"))

    async def GetRun(self, request, context):
        return pb.GetRunResponse(run=self._called("GetRun", context))

    async def WatchRun(self, request, context):
        self._called("WatchRun", context)
        while True:
            await context.write(pb.WatchRunResponse(event=await self._events.get()))

    def _called(self, method, context):
        self.calls.append(method)
        self.callers.append(caller())
        self.certificates.extend(context.auth_context().get("x509_pem_cert", ()))
        return run_pb2.Run(run_id="run", state=State.RUNNING.wire, priority=2)
