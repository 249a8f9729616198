"""The people of a trial: they start a run, watch it, signal it and answer its questions, through any replica."""

import asyncio
import json
import time
from contextlib import aclosing, suppress
from operator import methodcaller

from crewline.client import errors
from faults.record import ANSWER, Observed


class Clients:
    def __init__(self, deployment, chance):
        self._deployment = deployment
        self._chance = chance

    async def follow(self, observed):
        script = observed.script
        replicas = self._deployment.replicas
        if child := script.child:
            workflow = {"name": "child", "steps": child.steps, **child.keys}
            (replicas.folder / f"{child.name}.yaml").write_text(json.dumps(workflow))
        job = replicas.job(script.steps, **script.keys)

        async def start(client):
            observed.run_ids.append((await client.start(job, request_id=script.name)).run_id)

        async with asyncio.TaskGroup() as tasks:
            await self._perhaps_twice(start)
            tasks.create_task(self._send_signals(observed))

            def answer(event):
                if event.type in ("approval_requested", "question_asked"):
                    tasks.create_task(self._answer(observed, event))
                elif event.type == "skill_waiting" and event.step_id in script.races:
                    tasks.create_task(self._race(observed, event))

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
        if observed.run_ids and observed.script.child:
            for run_id in await self.stored_runs(parent=observed.run_ids[0]):
                observed.children.append(child := Observed(observed.script.child, [run_id]))
                await self.read_back(child)
                child.histories, child.followed = [child.stored_history], bool(child.stored_history)

    async def stored_runs(self, **filters):
        async def read(client):
            return [run.run_id async for run in client.runs(**filters)]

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
            if asked.type == "question_asked":
                await client.answer(asked.run_id, asked.step_id, ANSWER, question_id=asked.data["id"])
            else:
                await getattr(client, answer)(asked.run_id, asked.step_id, question=asked.message)

        await asyncio.sleep(self._chance.uniform(0.05, 0.5))
        # An answer whose reply was lost has applied, or the run has failed meanwhile. A wrong refusal leaves it stuck.
        try:
            await self._anywhere(send)
        except errors.IllegalTransition as refusal:
            observed.refusals.append(refusal.message)

    async def _send_signals(self, observed):
        """All are sent a second time, with the same request ids."""
        for number, (name, value) in 2 * list(enumerate(observed.script.signals)):
            arguments = (observed.run_ids[0], name, value)
            await self._perhaps_twice(methodcaller("signal", *arguments, request_id=f"signal {number}"))

    async def _race(self, observed, waiting):
        race = observed.script.races[waiting.step_id]
        arguments = (race.name, race.value) if race.command == "signal" else ()
        await asyncio.sleep(waiting.data["until"] + race.seconds_late - time.time())
        # With a request id, a refusal means that no earlier sending was applied either.
        with suppress(errors.IllegalTransition):
            await self._anywhere(
                methodcaller(race.command, waiting.run_id, *arguments, request_id=waiting.step_id)
            )
            observed.accepted_at[waiting.step_id] = time.time()

    async def _perhaps_twice(self, work):
        """One request in four is sent twice at once."""
        await asyncio.gather(*(self._anywhere(work) for _ in range(self._chance.choice([1, 1, 1, 2]))))

    async def _anywhere(self, work):
        while True:
            try:
                return await work(self._chance.choice(self._deployment.clients))
            except errors.Unreachable:
                await asyncio.sleep(0.1)
