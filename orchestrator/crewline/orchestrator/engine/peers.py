"""What a replica does for the others: passing changes on, applying theirs, and picking up the runs they leave."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from crewline.orchestrator.engine.durable import Durable
from crewline.orchestrator.records import Change, Failure
from crewline.orchestrator.store import Store
from crewline.orchestrator.store.claims import SharedClaims
from crewline.orchestrator.store.letters import Answer, Letter, Letters
from crewline.protocol.errors import CrewlineError

_log = logging.getLogger("crewline.engine")

_HANDED_OVER = "handed-over"
_SWEEP_SECONDS = 2

ChangeHeld = Callable[[Change, Callable[[], None]], Awaitable[None]]


def peers_of(store: Store, durable: Durable) -> Peers | None:
    return Peers(store, store.claims, durable) if isinstance(store.claims, SharedClaims) else None


class Peers:
    def __init__(self, store: Store, claims: SharedClaims, durable: Durable) -> None:
        self._store = store
        self._claims = claims
        self._durable = durable
        self._letters = Letters(store.database, claims, store.journal, store.signals)

    async def pass_on(self, holder: str, change: Change) -> bool:
        """Whether the holder applied the change, as against having let go of the run. Raises its refusal."""
        answer = await self._letters.send(holder, change)
        if answer.refusal:
            raise answer.refusal.to_error()
        return answer.applied

    async def release(self, run_id: str, *, unfinished: bool) -> None:
        keys = [_HANDED_OVER] if unfinished else []
        await self._store.journal.include(run_id, self._claims.release(run_id), *keys).wait()

    async def keep_serving(self, change_held: ChangeHeld, is_draining: Callable[[], bool]) -> None:
        """Raises when this replica is fenced."""
        await asyncio.gather(
            self._claims.lease.keep(), self._keep_answering(change_held), self._keep_taking_over(is_draining)
        )

    async def _keep_answering(self, change_held: ChangeHeld) -> None:
        async for letters in self._letters.receive():
            await asyncio.gather(*(self._answer(letter, change_held) for letter in letters))

    async def _answer(self, letter: Letter, change_held: ChangeHeld) -> None:
        stored, refusal = None, None

        def on_applied() -> None:
            nonlocal stored
            stored = self._letters.answer(letter, Answer(applied=True))

        try:
            await change_held(letter.change, on_applied)
        except CrewlineError as error:
            refusal = Failure.of(error)
        except Exception as error:
            _log.exception("a change to the run %s failed", letter.change.run_id)
            cause = f"another replica failed with {type(error).__name__}; its log has the cause"
            refusal = Failure.of(CrewlineError(cause))
        await (stored or self._letters.answer(letter, Answer(refusal=refusal))).wait()

    async def _keep_taking_over(self, is_draining: Callable[[], bool]) -> None:
        with self._store.signals.watch(_HANDED_OVER) as news:
            while not is_draining():
                news.clear()
                # The workflows of a replica that is draining stay its own until it has gone, so start new ones.
                if not await self._durable.take_over():
                    for run_id in await self._claims.unclaimed():
                        if not is_draining():
                            await self._durable.start(run_id)
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), _SWEEP_SECONDS)
