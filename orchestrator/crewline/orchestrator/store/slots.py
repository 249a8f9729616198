"""What each replica holds and wants of an agent's `concurrency`."""

from __future__ import annotations

import sqlalchemy as sa
from pydantic import BaseModel

from crewline.orchestrator.store.rates import lock
from crewline.orchestrator.store.tables import slots
from crewline.orchestrator.store.upserts import put

Waiter = tuple[int, float, int, bool]
"""A step in a queue, in the order of service: its priority's rank, its arrival, a serial number, and whether it is a
nested call."""


class Share(BaseModel):
    taken: int = 0
    lent: int = 0
    """Of the slots taken, those whose steps are waiting for nested calls."""
    waiters: list[Waiter] = []
    """The first in its queue."""


def lock_shares(connection: sa.Connection, agent: str) -> dict[str, Share]:
    """Every replica's share, by the replica's id. None can change until this transaction ends."""
    lock(connection, f"slots of {agent}")
    rows = connection.execute(sa.select(slots.c.replica, slots.c.body).where(slots.c.agent == agent))
    return {replica: Share.model_validate_json(body) for replica, body in rows}


def save_share(connection: sa.Connection, agent: str, replica: str, share: Share) -> None:
    put(connection, slots, [{"agent": agent, "replica": replica, "body": share.model_dump_json()}], ["body"])
