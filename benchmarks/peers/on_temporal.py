"""A Temporal worker. The front shares its process and connection, so that workflows can start eagerly."""

import os
import uuid
from functools import partial
from importlib.metadata import version
from typing import Any

import uvloop
from benchmarks.peers.front import Agent, serve
from benchmarks.peers.temporal_workflows import Chain, Fan
from temporalio import activity
from temporalio.api.workflowservice.v1 import GetSystemInfoRequest
from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

QUEUE = "bench"


async def main() -> None:
    agent, client = Agent(), await Client.connect(os.environ["TEMPORAL_ADDRESS"])

    @activity.defn
    async def rotate(text: str) -> str:
        return await agent.rotate(text)

    async def execute(workflow: Any, argument: object) -> object:
        return await client.execute_workflow(
            workflow.run, argument, id=uuid.uuid4().hex, task_queue=QUEUE, request_eager_start=True
        )

    server = await client.workflow_service.get_system_info(GetSystemInfoRequest())
    async with Worker(
        client,
        task_queue=QUEUE,
        workflows=[Chain, Fan],
        activities=[rotate],
        workflow_runner=SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_all_modules()),
        max_eager_activity_reservations_per_workflow_task=100,
    ):
        versions = f"server {server.server_version}, temporalio {version('temporalio')}"
        await serve(versions, chain=partial(execute, Chain), fan=partial(execute, Fan))


uvloop.run(main())
