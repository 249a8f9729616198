"""Temporal's workflows, apart from the worker because its sandbox imports their module again for each run."""

import asyncio
from datetime import timedelta

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from benchmarks.peers.front import STEPS


async def rotate(text: str) -> str:
    return await workflow.execute_activity("rotate", text, start_to_close_timeout=timedelta(seconds=300))


@workflow.defn
class Chain:
    @workflow.run
    async def run(self, text: str) -> str:
        for _ in range(STEPS):
            text = await rotate(text)
        return text


@workflow.defn
class Fan:
    @workflow.run
    async def run(self, texts: list[str]) -> list[str]:
        return await asyncio.gather(*map(rotate, texts))
