"""Makes a change to a session safe to repeat, after a lost reply to a client or a lost commit."""

from __future__ import annotations

import hashlib
import json
import time
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import sqlalchemy as sa

from crewline.orchestrator.store.tables import session_requests
from crewline.orchestrator.store.upserts import put
from crewline.protocol import payloads
from crewline.protocol.errors import RequestConflict

_Outcome = TypeVar("_Outcome")

_KEPT_SECONDS = 24 * 3600

_THIS = session_requests.c.id == sa.bindparam("request")
_READ = sa.select(session_requests).where(_THIS)
_FINISH = sa.update(session_requests).where(_THIS).values(outcome=sa.bindparam("result"))
_EXPIRE = sa.delete(session_requests).where(session_requests.c.time < sa.bindparam("before"))


class SessionRequest:
    """One change, named by `request_id` or else by a random id. `asked` is all that it asks for, as JSON values.

    Only hashes are stored, the second salted with the id, so that nothing of a deleted session can be read here.
    """

    def __init__(self, request_id: str, *asked: Any) -> None:
        request_id = request_id or uuid.uuid4().hex
        self._id, self._digest = _hash(request_id), _hash([request_id, *asked])

    def once(self, connection: sa.Connection, change: Callable[[], _Outcome]) -> _Outcome:
        """Make the change and return its outcome, a JSON value; or return the outcome that it had before."""
        now = time.time()
        # A repeat that arrives while the first is under way waits at this insert for the first to end.
        put(connection, session_requests, [{"id": self._id, "digest": self._digest, "time": now}])
        stored = connection.execute(_READ, {"request": self._id}).one()
        if stored.digest != self._digest:
            raise RequestConflict("this request id was used for another change")
        if stored.outcome is not None:
            earlier: _Outcome = json.loads(stored.outcome)
            return earlier
        outcome = change()
        connection.execute(_FINISH, {"request": self._id, "result": payloads.dump(outcome)})
        connection.execute(_EXPIRE, {"before": now - _KEPT_SECONDS})
        return outcome


def _hash(value: Any) -> str:
    return hashlib.sha256(payloads.canonical(value)).hexdigest()[:32]
