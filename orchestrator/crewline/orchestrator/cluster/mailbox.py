"""Passing a command to the replica that holds its run. Replicas know each other only through the database."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NoReturn

import sqlalchemy as sa
from pydantic import BaseModel, ValidationError

from crewline.orchestrator.cluster.claims import Owner
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.store import Store
from crewline.orchestrator.store.tables import FORMAT, mailbox, replicas
from crewline.orchestrator.store.upserts import put
from crewline.protocol.errors import Unreachable

_UPGRADING = "the run is held by a replica of another version; try again once the upgrade is done"


class Message(BaseModel):
    """A client's command or another run's message, in a form that can be passed between replicas."""

    run_id: str
    request_id: str = ""
    """Empty for another run's message, which is safe to repeat."""
    caller: str = ""
    """The name of the client's token."""
    command: str
    """As JSON."""


class Answer(BaseModel):
    applied: bool = False
    refusal: Failure | None = None
    """With neither, the recipient no longer holds the run."""


class Mailbox:
    """A message that gets no answer is simply sent again, to whoever then holds the run: it has a request id."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._replica = store.fence.replica or ""

    async def send(self, owner: Owner, message: Message) -> bool:
        """Whether the owner applied the command, as against having let go of the run or died. Raises its refusal."""
        if owner.format < FORMAT:
            raise Unreachable(_UPGRADING)
        store, message_id = self._store, secrets.token_hex(8)
        row = {
            "id": message_id,
            "sender": self._replica,
            "recipient": owner.replica,
            "run_id": message.run_id,
        }
        row |= {"caller": message.caller, "request": message.model_dump_json().encode()}  # type: ignore[dict-item]
        alive = sa.exists().where(replicas.c.id == owner.replica)
        status = sa.select(mailbox.c.answer, alive.label("alive")).where(mailbox.c.id == message_id)

        def post(connection: sa.Connection) -> None:
            store.fence.guard(connection, [owner.replica])
            put(connection, mailbox, [row])

        def read(connection: sa.Connection) -> tuple[str | None, bool]:
            store.fence.guard(connection, ())
            return connection.execute(status).one()._tuple()

        with store.signals.watch(message_id) as news:
            await store.database.run(post)
            while True:
                news.clear()
                text, awaited = await store.database.run(read)
                if text or not awaited:
                    break
                # Nothing signals the end of a recipient that this replica's lease never saw.
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), 5)
        store.journal.include(
            message.run_id, lambda x: x.execute(sa.delete(mailbox).filter_by(id=message_id))
        )
        answer = Answer.model_validate_json(text or "{}")
        if answer.refusal:
            raise answer.refusal.to_error()
        return answer.applied

    async def keep_answering(self, apply: Callable[[Message], Awaitable[Answer]]) -> NoReturn:
        query = sa.select(mailbox).where(mailbox.c.recipient == self._replica, mailbox.c.answer.is_(None))
        with self._store.signals.watch(self._replica) as news:
            while True:
                news.clear()
                rows = await self._store.database.run(lambda connection: connection.execute(query).all())
                await asyncio.gather(*(self._answer(row, apply) for row in rows))
                await news.wait()

    async def _answer(self, row: Any, apply: Callable[[Message], Awaitable[Answer]]) -> None:
        try:
            message = Message.model_validate_json(row.request)
        except ValidationError:
            answer = Answer(refusal=Failure.of(Unreachable(_UPGRADING)))
        else:
            answer = await apply(message)
        reply = sa.update(mailbox).filter_by(id=row.id).values(answer=answer.model_dump_json())
        await self._store.journal.include(
            row.run_id, lambda connection: connection.execute(reply), row.id
        ).wait()
