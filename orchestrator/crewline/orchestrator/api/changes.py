"""The requests that change a run, read and applied by the replica that holds it."""

from __future__ import annotations

from google.protobuf import any_pb2

from crewline.orchestrator.api import fields
from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.engine import control, rerun, run_environment, tokens
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Change, Kind
from crewline.orchestrator.service.planner import Arguments, Planner
from crewline.orchestrator.store.files import FileStore
from crewline.orchestrator.workflow.computing import compute
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol.errors import Violation
from crewline.protocol.payloads import JsonObject
from crewline.server import caller
from crewline.v1 import orchestrator_pb2 as pb

Request = (
    pb.PauseRunRequest
    | pb.ResumeRunRequest
    | pb.CancelRunRequest
    | pb.ResolveApprovalRequest
    | pb.RetryRunRequest
)


def pack(request: Request) -> Change:
    packed = any_pb2.Any()
    packed.Pack(request)
    return Change(request.run_id, packed.SerializeToString(), caller())


class Changes:
    def __init__(
        self, planner: Planner, directory: AgentRegistry, files: FileStore, environments: Environments
    ) -> None:
        self._environments = environments
        self._planner = planner
        self._directory = directory
        self._files = files

    async def apply(self, live: LiveRun, change: Change) -> None:
        packed = any_pb2.Any.FromString(change.request)
        request: Request = getattr(pb, packed.TypeName().rpartition(".")[2]).FromString(packed.value)
        match request:
            case pb.PauseRunRequest():
                control.pause(live)
            case pb.ResumeRunRequest():
                budget = min(request.token_budget, tokens.MOST) if request.HasField("token_budget") else None
                with run_environment.resuming(live, self._environments, switch=request.this_environment):
                    control.resume(live, budget)
            case pb.CancelRunRequest():
                control.cancel(live, change.caller)
            case pb.ResolveApprovalRequest():
                control.answer(
                    live,
                    request.step_id,
                    approved=request.approved,
                    comment=request.comment[:2000],
                    by=change.caller,
                    question=request.question,
                )
            case pb.RetryRunRequest():
                with run_environment.retrying(live, self._environments, switch=request.this_environment):
                    await self._retry(live, request)

    async def _retry(self, live: LiveRun, request: pb.RetryRunRequest) -> None:
        arguments, values = fields.arguments(request), fields.context(request.context)
        corrections = {request.step_id: await self._corrections(live, request)} if request.step_id else {}
        plan = await self._planner.corrected(live.plan, Arguments() if corrections else arguments, values)
        await rerun.retry(live, plan, values, corrections, self._files)

    async def _corrections(self, live: LiveRun, request: pb.RetryRunRequest) -> JsonObject:
        step = control.find_step(live, request.step_id)
        spreads = step.kind is Kind.PLANNED and live.plan.workflow.steps[step.id].for_each is not None
        if spreads or step.kind not in (Kind.PLANNED, Kind.ITEM):
            fields.refuse(Violation("step_id", "must be a step of the workflow, or one item of a `for_each`"))
        skill = (await self._directory.describe(agent_of(step.skill))).skill(step.skill)
        corrections = await compute(lambda: fields.arguments(request).read(skill.input))
        if (parameters := step.parameters) is not None:
            await compute(lambda: skill.check_parameters(parameters | corrections))
        return corrections
