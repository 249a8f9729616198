"""Passing a change to the replica that holds its run. Replicas know each other only through the database."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import BaseModel

from crewline.orchestrator.records import Change, Failure
from crewline.orchestrator.store.claims import SharedClaims
from crewline.orchestrator.store.database import Database, put
from crewline.orchestrator.store.journal import Journal
from crewline.orchestrator.store.signals import Signals
from crewline.orchestrator.store.tables import letters, replicas


class Answer(BaseModel):
    applied: bool = False
    refusal: Failure | None = None
    """With neither, the recipient no longer holds the run."""


@dataclass(frozen=True)
class Letter:
    id: str
    change: Change


class Letters:
    def __init__(self, database: Database, claims: SharedClaims, journal: Journal, signals: Signals) -> None:
        self._database = database
        self._claims = claims
        self._journal = journal
        self._signals = signals

    async def send(self, recipient: str, change: Change) -> Answer:
        """Wait until the recipient has answered, or has been evicted and so never will."""
        letter_id = secrets.token_hex(8)
        row = {"id": letter_id, "sender": self._claims.replica, "recipient": recipient, **vars(change)}
        alive = sa.exists().where(replicas.c.id == recipient)
        status = sa.select(letters.c.answer, alive.label("alive")).where(letters.c.id == letter_id)

        def post(connection: sa.Connection) -> None:
            self._claims.guard(connection, [recipient])
            put(connection, letters, [row])

        def read(connection: sa.Connection) -> tuple[str | None, bool]:
            self._claims.guard(connection, ())
            return connection.execute(status).one()._tuple()

        with self._signals.watch(letter_id) as news:
            self._database.room.admit()
            await self._database.run(post)
            while True:
                news.clear()
                answer, awaited = await self._database.run(read)
                if answer or not awaited:
                    self._journal.include(change.run_id, sa.delete(letters).where(letters.c.id == letter_id))
                    return Answer.model_validate_json(answer or "{}")
                # Nothing signals the end of a recipient that this replica's lease never saw.
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), 5)

    async def receive(self) -> AsyncIterator[list[Letter]]:
        """The letters for this replica. Have them answered durably before taking more."""
        replica = self._claims.lease.replica
        query = sa.select(letters).where(letters.c.recipient == replica, letters.c.answer.is_(None))
        with self._signals.watch(replica) as news:
            while True:
                news.clear()
                rows = await self._database.run(lambda connection: connection.execute(query).all())
                yield [Letter(row.id, Change(row.run_id, row.request, row.caller)) for row in rows]
                await news.wait()

    def answer(self, letter: Letter, answer: Answer) -> asyncio.Event:
        """Call this with no await after applying the change, so that both are stored or neither is."""
        reply = sa.update(letters).where(letters.c.id == letter.id).values(answer=answer.model_dump_json())
        return self._journal.include(letter.change.run_id, reply, letter.id)
