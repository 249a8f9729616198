"""One trial: runs and faults in step with each other, so that both are spread over the whole of it."""

import asyncio
import time
from functools import partial
from random import Random

from crewline.client import errors
from faults.clients import Clients
from faults.deployment import deploy
from faults.record import Observed, Record
from faults.strikes import Strikes
from faults.waiting_workload import draw_limited_script, draw_waiting_script
from faults.workload import draw_script
from harness.stacks import eventually

_RUNS_AT_ONCE = 32
_STUCK_SECONDS = 180
# A later kill would set a stuck run going again, and so hide it.
_FAULTS_BETWEEN_LULLS = 10
# Of every ten runs, three wait in every way, two share limits, and five only call skills.
_MIX = (
    partial(draw_waiting_script, fate="race a cancel"),
    draw_limited_script,
    draw_script,
    partial(draw_waiting_script, fate="fail last"),
    draw_script,
    draw_limited_script,
    draw_script,
    partial(draw_waiting_script, fate="complete"),
    draw_script,
    draw_script,
)


async def run_trial(
    folder,
    database,
    runs,
    faults,
    seed,
    *,
    default_retries=False,
    kinds=None,
    mix=_MIX,
    program=None,
    on_fault=None,
    stopped=bool,
):
    record, began = Record(), time.monotonic()
    chance = Random(f"runs {seed}")
    scripts = [mix[x % len(mix)](f"run{x}", chance, default_retries=default_retries) for x in range(runs)]
    async with deploy(folder, database, record, program) as deployment:
        clients = Clients(deployment, Random(f"clients {seed}"))
        async with asyncio.TaskGroup() as tasks:
            strikes = Strikes(deployment, Random(f"faults {seed}"), tasks)
            if kinds:
                strikes.only(kinds)
            trial = _Trial(record, clients, strikes, tasks)
            try:
                await trial.play(scripts, faults, on_fault or (lambda _: None), stopped)
            except TimeoutError:
                record.surprises.append(f"the trial stood still for {_STUCK_SECONDS} s")
                for task in trial.following.values():
                    task.cancel()
        record.seconds = time.monotonic() - began
        for start in range(0, len(record.requests), _RUNS_AT_ONCE):
            batch = record.requests[start : start + _RUNS_AT_ONCE]
            await asyncio.wait_for(asyncio.gather(*map(clients.read_back, batch)), _STUCK_SECONDS)
        record.stored_runs = await asyncio.wait_for(clients.stored_runs(), _STUCK_SECONDS)
        record.effects = deployment.replicas.effects()
    if len(record.faults) < faults:
        record.surprises.append(f"only {len(record.faults)} of {faults} faults struck")
    return record


class _Trial:
    def __init__(self, record, clients, strikes, tasks):
        self.following = {}
        self._record, self._clients, self._strikes, self._tasks = record, clients, strikes, tasks

    async def play(self, scripts, faults, on_fault, stopped):
        struck = self._record.faults
        for number, script in enumerate(scripts, 1):
            await eventually(lambda: len(self.following) < _RUNS_AT_ONCE, _STUCK_SECONDS)
            if stopped():
                self._record.surprises.append(f"it was stopped after {number - 1} of {len(scripts)} runs")
                break
            self._record.requests.append(observed := Observed(script))
            self.following[script.name] = self._tasks.create_task(self._follow(observed))
            # The last tenth of the runs is spare, for faults that found no run open.
            if len(struck) < min(faults, int(number * faults / (0.9 * len(scripts)))):
                await eventually(self._is_worth_striking, _STUCK_SECONDS)
                before = len(struck)
                await self._strikes.strike(self._record, self._open_runs())
                if len(struck) > before:
                    on_fault(struck)
                    if len(struck) % _FAULTS_BETWEEN_LULLS == 0:
                        await self._lull()
        await self._lull()

    def _is_worth_striking(self):
        """Once the newest run has a step at work, and the next fault has a target."""
        newest = self._record.requests[-1]
        begun = any(x.type == "skill_progress" for history in newest.histories for x in history)
        return not self.following or (
            (begun or newest.script.name not in self.following) and self._strikes.has_target()
        )

    def _open_runs(self):
        recent = (x for x in self._record.requests if x.script.name in self.following and x.run_ids)
        ends = ("COMPLETED", "FAILED", "CANCELLED")
        return sum(not any(h and h[-1].data.get("state") in ends for h in x.histories) for x in recent)

    async def _lull(self):
        await eventually(lambda: self._strikes.healed and not self.following, _STUCK_SECONDS)

    async def _follow(self, observed):
        try:
            await self._clients.follow(observed)
        except* errors.CrewlineError as refusals:
            self._record.surprises += [f"{observed.script.name}: {x!r}" for x in refusals.exceptions]
        finally:
            del self.following[observed.script.name]
