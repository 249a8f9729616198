"""An agent's `concurrency` and `rate`, kept in the database so that they hold across replicas."""

from __future__ import annotations

import asyncio
import heapq
import itertools
import secrets
import time
from collections.abc import Coroutine, Mapping
from functools import partial
from typing import Any, NoReturn

import sqlalchemy as sa

from crewline.config import durations
from crewline.config.configuration import AgentEntry
from crewline.orchestrator.attempts.queues import RANKS, AgentQueue, Entry, Slot, has_room
from crewline.orchestrator.store import Store, rates, slots
from crewline.orchestrator.store.slots import Share, Waiter
from crewline.protocol.states import Priority

# How many of its first steps, and of its first nested calls, a replica shows to the others.
_MAX_SHOWN = 64
# A turn is reserved only when it is this near, so that a replica which stops takes no distant turn with it.
_RESERVE_SECONDS = 1


class AgentLimits:
    """The queue before each agent, and the rate of each that has one."""

    def __init__(self, entries: Mapping[str, AgentEntry], store: Store) -> None:
        self.queues = {name: _queue(name, entry, store) for name, entry in entries.items()}
        self.rates = {name: RateQueue(name, x.rate, store) for name, x in entries.items() if x.rate}

    def duties(self) -> list[Coroutine[Any, Any, NoReturn]]:
        """They last as long as the process."""
        shared = (queue for queue in self.queues.values() if isinstance(queue, SharedQueue))
        return [*(x.keep_admitting() for x in shared), *(x.keep_admitting() for x in self.rates.values())]


def _queue(name: str, entry: AgentEntry, store: Store) -> AgentQueue:
    """Sharing the slots costs transactions for each attempt, so the default `concurrency` is each replica's own."""
    if (replica := store.fence.replica) and "concurrency" in entry.model_fields_set:
        return SharedQueue(entry.concurrency, name, store, replica)
    return AgentQueue(entry.concurrency)


class SharedQueue(AgentQueue):
    """This replica's part of a queue whose slots all replicas share.

    Each replica stores how many slots it holds, and who is first in its queue. From those rows any replica can work
    out who is next in the whole deployment, and it admits those that are its own.
    """

    def __init__(self, limit: int, agent: str, store: Store, replica: str) -> None:
        super().__init__(limit)
        self._agent, self._store, self._replica = agent, store, replica
        self._signal = f"slots:{agent}"

    def admit(self) -> None:
        self._store.signals.wake([self._signal])

    async def keep_admitting(self) -> NoReturn:
        with self._store.signals.watch(self._signal) as changed:
            while True:
                changed.clear()
                first = self._first(min(self._limit, _MAX_SHOWN)) if self._open else {}
                own = Share(taken=self._taken, lent=self.lent, waiters=list(first))
                admitted = await self._store.database.run(partial(self._claim, own))
                for waiter in admitted:
                    self._give_slot(waiter[0], first[waiter])
                # After an admission, the others must be shown who is first here now.
                if not admitted:
                    await changed.wait()

    def _first(self, count: int) -> dict[Waiter, Slot]:
        first = {}
        for nested, queue in self._queues.items():
            kept: list[Entry] = []
            while queue and len(kept) < count:
                if not (entry := heapq.heappop(queue))[-1].admitted.done():
                    kept.append(entry)
            for entry in kept:
                heapq.heappush(queue, entry)
                first[(*entry[:-1], nested)] = entry[-1]
        return first

    def _claim(self, own: Share, connection: sa.Connection) -> list[Waiter]:
        fence = self._store.fence
        fence.guard(connection, ())
        others = slots.lock_shares(connection, self._agent)
        before = others.pop(self._replica, Share())
        admitted = _next_in_line(self._limit, others | {self._replica: own}, self._replica)
        waiters = [x for x in own.waiters if x not in admitted]
        after = Share(taken=own.taken + len(admitted), lent=own.lent, waiters=waiters)
        if after != before:
            slots.save_share(connection, self._agent, self._replica, after)
            if any(share.waiters for share in others.values()):
                fence.guard(connection, [self._signal])
        return admitted


def _next_in_line(limit: int, shares: Mapping[str, Share], replica: str) -> list[Waiter]:
    """Those of one replica's waiters that get a slot when the free slots go to the first of all replicas."""
    free, lent = limit - sum(x.taken for x in shares.values()), sum(x.lent for x in shares.values())
    admitted = []
    for waiter, owner in sorted((x, owner) for owner, share in shares.items() for x in share.waiters):
        if has_room(free, lent, nested=waiter[-1]):
            free -= 1
            if owner == replica:
                admitted.append(waiter)
    return admitted


class RateQueue:
    """The attempts that wait for an agent's `rate`.

    A replica reserves one turn at a time, and gives it to whoever is first when it comes. So a high priority does not
    wait behind turns that were reserved for a backlog.
    """

    def __init__(self, agent: str, rate: str, store: Store) -> None:
        self._key, self._store = f"agent {agent}", store
        self._count, self._seconds = durations.rate(rate)
        self._waiting: list[tuple[int, float, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()
        self._arrived = asyncio.Event()

    async def wait(self, priority: Priority, arrived: float) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (RANKS[priority], arrived, next(self._arrivals), turn))
        self._arrived.set()
        await turn

    async def keep_admitting(self) -> NoReturn:
        while True:
            while not self._has_waiters():
                self._arrived.clear()
                await self._arrived.wait()
            now, start = await self._store.database.run(partial(self._reserve, secrets.token_hex(8)))
            if start > now + _RESERVE_SECONDS:
                await asyncio.sleep(start - now - _RESERVE_SECONDS)
                continue
            while (left := start - time.time()) > 0:
                await asyncio.sleep(left)
            if self._has_waiters():
                heapq.heappop(self._waiting)[-1].set_result(None)

    def _reserve(self, holder: str, connection: sa.Connection) -> tuple[float, float]:
        """Returns the time now, and that of the next turn."""
        now = time.time()
        return now, rates.take_turn(
            connection, self._key, holder, self._count, self._seconds, now, _RESERVE_SECONDS
        )

    def _has_waiters(self) -> bool:
        while self._waiting and self._waiting[0][-1].cancelled():
            heapq.heappop(self._waiting)
        return bool(self._waiting)
