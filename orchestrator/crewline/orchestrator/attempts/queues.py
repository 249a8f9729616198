"""The queue before each agent: by priority, then by arrival."""

from __future__ import annotations

import asyncio
import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from crewline.protocol.states import Priority

RANKS = {priority: rank for rank, priority in enumerate(Priority)}


class Slot:
    """One step's position in the queue, and then its share of the agent's `concurrency`."""

    def __init__(self, queue: AgentQueue) -> None:
        self.admitted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._queue = queue
        self._lent = False

    def lend(self, lent: bool) -> None:
        """Say whether the step is waiting for nested calls, during which nested calls may use its slot."""
        self._queue.lent += lent - self._lent
        self._lent = lent
        self._queue.admit()


Entry = tuple[int, float, int, Slot]
"""Its priority's rank, its arrival, and a serial number."""


def has_room(free: int, lent: int, *, nested: bool) -> bool:
    return free + (lent if nested else 0) > 0


class AgentQueue:
    """Steps of a plan need a free slot. A nested call may also borrow the slot of a step that is itself
    waiting for nested calls, so calls cannot deadlock, while new steps still queue instead of piling up."""

    def __init__(self, limit: int) -> None:
        self.lent = 0
        self._limit = limit
        self._taken = 0
        self._waiting = Counter[int]()
        """By the rank of their priority."""
        self._open = False
        self._arrivals = itertools.count()
        self._queues: dict[bool, list[Entry]] = {False: [], True: []}

    @property
    def waiting(self) -> int:
        return self._waiting.total()

    def would_be_last(self, priority: Priority) -> bool:
        """Whether a step of this priority would wait behind others, and ahead of none."""
        ranks = [rank for rank, count in self._waiting.items() if count]
        return bool(ranks) and max(ranks) <= RANKS[priority]

    @contextmanager
    def absent(self, priority: Priority) -> Iterator[None]:
        """Count a step that waits for the agent's return, or for its rate."""
        self._waiting[RANKS[priority]] += 1
        try:
            yield
        finally:
            self._waiting[RANKS[priority]] -= 1

    def open(self) -> None:
        self._open = True
        self.admit()

    @contextmanager
    def enter(self, priority: Priority, arrived: float, *, nested: bool) -> Iterator[Slot]:
        slot = Slot(self)
        heapq.heappush(self._queues[nested], (RANKS[priority], arrived, next(self._arrivals), slot))
        self._waiting[RANKS[priority]] += 1
        self.admit()
        try:
            yield slot
        finally:
            if slot.admitted.cancel() or slot.admitted.cancelled():
                self._waiting[RANKS[priority]] -= 1
            else:
                self._taken -= 1
            slot.lend(False)

    def admit(self) -> None:
        while self._open:
            free = self._limit - self._taken
            ready = [
                queue
                for nested, queue in self._queues.items()
                if queue and has_room(free, self.lent, nested=nested)
            ]
            if not ready:
                return
            rank, _, _, slot = heapq.heappop(min(ready, key=lambda queue: queue[0]))
            self._give_slot(rank, slot)

    def _give_slot(self, rank: int, slot: Slot) -> None:
        if not slot.admitted.cancelled():
            slot.admitted.set_result(None)
            self._waiting[rank] -= 1
            self._taken += 1
