"""The faults. Each takes effect before its first await, and has let go of its target when it returns."""

import asyncio
import signal
import time
from functools import partial

from faults.deployment import LEASE
from faults.record import Fault


async def _end(number, kept, fault, chance):
    kept.send(number)


async def _freeze(leases, kept, fault, chance):
    kept.send(signal.SIGSTOP)
    await asyncio.sleep(LEASE * chance.uniform(*leases))
    fault.ended = time.time()
    kept.send(signal.SIGCONT)


async def _cut(link, fault, chance):
    link.cut()


async def _lose_replies(then, link, fault, chance):
    link.mute()
    await asyncio.sleep(chance.uniform(0.1, 0.5))
    getattr(link, then)()


async def _crash(postgres, fault, chance):
    await asyncio.to_thread(postgres.crash)
    await asyncio.sleep(LEASE * chance.uniform(0, 1.5))
    await asyncio.to_thread(postgres.start)


_OF_PROCESSES = {
    "kill -9": partial(_end, signal.SIGKILL),
    "SIGTERM": partial(_end, signal.SIGTERM),
    "short freeze": partial(_freeze, (0.05, 0.6)),
    "long freeze": partial(_freeze, (1.3, 2)),
}
_OF_LINKS = {
    "cut": _cut,
    "lost replies": partial(_lose_replies, "cut"),
    "half-open": partial(_lose_replies, "strand"),
}


class Strikes:
    """Deals every kind of fault once, in a seeded order, and then shuffles again. Faults may overlap."""

    def __init__(self, deployment, chance, tasks):
        self._chance, self._tasks = chance, tasks
        self._kinds, self._deck, self._busy = {}, [], set()
        for role, named in deployment.processes.items():
            for name, act in _OF_PROCESSES.items():
                self._kinds[f"{role}: {name}"] = act, named, lambda kept: kept.live
        for role, named in deployment.links.items():
            for name, act in _OF_LINKS.items():
                self._kinds[f"{role} link: {name}"] = act, named, lambda link: link.connections
        if deployment.postgres:
            self._kinds["PostgreSQL: crash"] = _crash, {"server": deployment.postgres}, bool

    def only(self, kinds):
        self._kinds = {kind: self._kinds[kind] for kind in kinds}

    @property
    def healed(self):
        return not self._busy

    def has_target(self):
        return bool(self._targets())

    async def strike(self, record, open_runs):
        """Deal the next fault, if it has a live target and runs are open."""
        if not (open_runs and (targets := self._targets())):
            return
        kind = self._deck.pop()
        act, named, _ = self._kinds[kind]
        name = targets[int(self._chance.random() * len(targets))]
        record.faults.append(fault := Fault(kind, str(name), open_runs, time.time()))
        self._busy.add(target := named[name])
        task = self._tasks.create_task(act(target, fault, type(self._chance)(self._chance.random())))
        task.add_done_callback(lambda _: self._busy.discard(target))
        await asyncio.sleep(0)

    def _targets(self):
        self._deck = self._deck or self._chance.sample(list(self._kinds), len(self._kinds))
        _, named, is_live = self._kinds[self._deck[-1]]
        return [name for name, target in named.items() if target not in self._busy and is_live(target)]
