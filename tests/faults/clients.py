"""The people of a trial: they start a run, watch it, and answer its questions, through any replica."""

import asyncio
import time
from contextlib import aclosing, suppress

from crewline.client import errors


class Clients:
    def __init__(self, deployment, chance):
        self._deployment = deployment
        self._chance = chance

    async def follow(self, observed):
        script = observed.script
        job = self._deployment.replicas.job(script.steps)

        async def start(client):
            observed.run_ids.append((await client.start(job, request_id=script.name)).run_id)

        async with asyncio.TaskGroup() as tasks:
            # One request in four is sent twice at once.
            await asyncio.gather(*(self._anywhere(start) for _ in range(self._chance.choice([1, 1, 1, 2]))))

            def answer(event):
                if event.type == "approval_requested":
                    tasks.create_task(self._answer(observed, event))

            for react in (answer, lambda _: None):
                observed.histories.append(history := [])
                tasks.create_task(self._watch(observed.run_ids[0], history, react))
        observed.followed = True

    async def read_back(self, observed):
        async def read(client):
            observed.final = await client.get(observed.run_ids[0])
            if observed.final.state.ended:
                observed.stored_history = [x async for x in client.events(observed.run_ids[0])]

        if observed.run_ids:
            with suppress(errors.NotFound):
                await self._anywhere(read)

    async def stored_runs(self):
        async def read(client):
            return [run.run_id async for run in client.runs()]

        return await self._anywhere(read)

    async def _watch(self, run_id, history, react):
        async def watch(client):
            async with aclosing(
                client.events(run_id, after=history[-1].sequence if history else 0)
            ) as events:
                async for event in events:
                    history.append(event)
                    react(event)

        await self._anywhere(watch)

    async def _answer(self, observed, asked):
        answer = observed.script.answers[asked.step_id]

        async def send(client):
            if answer == "cancel":
                await client.cancel(asked.run_id)
                return
            if answer == "approve":
                observed.approved_at.setdefault(asked.step_id, time.time())
            await getattr(client, answer)(asked.run_id, asked.step_id, question=asked.message)

        await asyncio.sleep(self._chance.uniform(0.05, 0.5))
        # An answer whose reply was lost has applied, or the run has failed meanwhile. A wrong refusal leaves it stuck.
        try:
            await self._anywhere(send)
        except errors.IllegalTransition as refusal:
            observed.refusals.append(refusal.message)

    async def _anywhere(self, work):
        while True:
            try:
                return await work(self._chance.choice(self._deployment.clients))
            except errors.Unreachable:
                await asyncio.sleep(0.1)
