"""The RPCs that turn a job into a plan or a run."""

from __future__ import annotations

import asyncio
import hashlib
from contextlib import suppress
from functools import partial
from typing import Any

from crewline.config import durations
from crewline.orchestrator.api import fields, job_digests, replies, views
from crewline.orchestrator.service.forks import Fork, ForkService
from crewline.orchestrator.service.jobs import Job, JobService, WorkflowText
from crewline.orchestrator.service.queries import RunQueries
from crewline.orchestrator.workflow.definition import Node
from crewline.orchestrator.workflow.skills import Crew
from crewline.protocol import errors, payloads
from crewline.protocol.errors import Violation
from crewline.protocol.states import Priority, RunView
from crewline.server import caller, untimed
from crewline.v1 import orchestrator_pb2 as pb

# A call's token is checked only at its start, so one that is revoked must not be served for long.
_MAX_WAIT_SECONDS = 30


class Jobs:
    def __init__(self, jobs: JobService, forks: ForkService, queries: RunQueries) -> None:
        self._jobs = jobs
        self._forks = forks
        self._queries = queries

    async def PlanRun(self, request: pb.PlanRunRequest, context: Any) -> pb.PlanRunResponse:
        checked, preview = await self._jobs.plan(_job(request.job))
        plan = checked.plan
        response = pb.PlanRunResponse(
            workflow=plan.workflow.name, parameters=payloads.wrap(plan.inputs), preview=payloads.wrap(preview)
        )
        for name, node in plan.workflow.steps.items():
            response.steps.append(views.planned_step(name, node, _describe(node, checked.crew)))
        return response

    async def StartRun(self, request: pb.StartRunRequest, context: Any) -> pb.StartRunResponse | bytes:
        request_id, view = fields.request_id(request.request_id), RunView.from_wire(request.view)
        if (wait := request.wait.ToNanoseconds() / 1e9) < 0:
            fields.refuse(Violation("wait", "cannot be negative"))
        run_id = await self._jobs.start(_job(request.job), request_id, caller())
        if wait:
            with untimed(), suppress(TimeoutError, errors.DiskFull):
                async with asyncio.timeout(min(wait, _MAX_WAIT_SECONDS)):
                    await self._queries.until_stopped(run_id)
        return await replies.with_run(pb.StartRunResponse, await self._queries.get(run_id, view))

    async def ForkRun(self, request: pb.ForkRunRequest, context: Any) -> pb.ForkRunResponse | bytes:
        fields.check(required={"run_id": request.run_id, "from_step": request.from_step})
        request_id, view = fields.request_id(request.request_id), RunView.from_wire(request.view)
        arguments, values = fields.arguments(request), fields.context(request.context)
        asked = [request.run_id, request.from_step, arguments.values, dict(arguments.texts), values]
        digest = hashlib.sha256(payloads.canonical(asked)).hexdigest()
        fork = Fork(request.run_id, request.from_step, arguments, values, digest)
        run_id = await self._forks.fork(fork, request_id, caller())
        return await replies.with_run(pb.ForkRunResponse, await self._queries.get(run_id, view))


def _describe(node: Node, crew: Crew) -> str:
    match node.action:
        case "skill":
            skill = crew.skill(node.skill)
            return skill.description.partition("\n")[0] if skill else "not checked: its agent does not answer"
        case "workflow":
            return f"Runs the workflow {node.workflow}."
        case "signal":
            return f"Waits for the signal {node.wait_for}."
        case "question":
            return f"Asks: {node.ask}"
        case "sleep":
            return f"Sleeps until {node.sleep_until}." if node.sleep_until else f"Sleeps for {node.sleep}."
    return "Waits for an approval."


def _job(job: pb.Job) -> Job:
    target = job.WhichOneof("target")
    fields.check(
        required={"job.workflow, job.skill or job.workflow_file": target},
        optional={"job.session_id": job.session_id, "job.snapshot_id": job.snapshot_id},
    )
    priority = Priority.from_wire(job.priority)
    timeout = job.timeout.ToNanoseconds() / 1e9 if job.HasField("timeout") else None
    if timeout is not None and not (target == "skill" and 0 < timeout <= durations.MAX_SECONDS):
        fields.refuse(Violation("job.timeout", "is for a single skill, and from 1ms to 365 days"))
    file = WorkflowText(
        job.workflow_file.text, job.workflow_file.name or "workflow", dict(job.workflow_file.children)
    )
    return Job(
        workflow=None if target == "skill" else job.workflow if target == "workflow" else file,
        skill=job.skill,
        arguments=fields.arguments(job),
        context=fields.context(job.context),
        snapshot=job.snapshot_id,
        priority=priority,
        session_id=job.session_id,
        timeout=timeout,
        token_budget=job.token_budget if job.HasField("token_budget") else None,
        gaps=job.gaps,
        labels=dict(job.labels),
        digest=partial(job_digests.digest, job),
    )
