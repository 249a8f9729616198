"""Rates that hold across replicas, and the lock that makes transactions on one key take turns."""

from __future__ import annotations

import hashlib
import math

import sqlalchemy as sa

from crewline.orchestrator.store.tables import turns

# A turn outlasts its window by this much, for a holder that asks again and for a replica whose clock is behind.
_GRACE_SECONDS = 60

_OF_KEY = turns.c.key == sa.bindparam("key")
_HELD = sa.select(turns.c.time).where(_OF_KEY, turns.c.holder == sa.bindparam("holder"))
_LAST = sa.select(turns.c.number, turns.c.time).where(_OF_KEY).order_by(turns.c.number.desc()).limit(1)
_NUMBERED = sa.select(turns.c.time).where(_OF_KEY, turns.c.number == sa.bindparam("number"))
# Each new turn deletes more than one old one, of any key, so keys that are no longer used leave nothing behind.
_DELETE_EXPIRED = sa.delete(turns).where(
    sa.tuple_(turns.c.key, turns.c.number).in_(
        sa.select(turns.c.key, turns.c.number)
        .where(turns.c.expires_at < sa.bindparam("now"))
        .order_by(turns.c.expires_at)
        .limit(16)
        .with_for_update(skip_locked=True)
    )
)


def lock(connection: sa.Connection, key: str) -> None:
    """Make every other transaction that locks `key` wait until this one ends.

    SQLite needs nothing, because all its transactions share one connection.
    """
    if connection.dialect.name == "postgresql":
        number = int.from_bytes(hashlib.sha256(key.encode()).digest()[:8], signed=True)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(number, sa.BigInteger))))


def take_turn(
    connection: sa.Connection,
    key: str,
    holder: str,
    count: int,
    seconds: float,
    now: float,
    within: float = math.inf,
) -> float:
    """Reserve the earliest time at which `holder` may start, so that no `seconds` hold more than `count` starts.

    Turns are given in the order of asking. A holder that asks again gets the same time. A turn that is more than
    `within` seconds away is only told, and not reserved.
    """
    lock(connection, key)
    if (held := connection.scalar(_HELD, {"key": key, "holder": holder})) is not None:
        return float(held)
    last = connection.execute(_LAST, {"key": key}).first()
    number, start = (last.number + 1, max(now, last.time)) if last else (0, now)
    if (oldest := connection.scalar(_NUMBERED, {"key": key, "number": number - count})) is not None:
        start = max(start, oldest + seconds)
    if start > now + within:
        return start
    turn = {"key": key, "number": number, "holder": holder, "time": start}
    connection.execute(sa.insert(turns), turn | {"expires_at": start + seconds + _GRACE_SECONDS})
    connection.execute(_DELETE_EXPIRED, {"now": now})
    return start
