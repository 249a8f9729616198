"""The limit: no engine, only a durable record of each run's start, each step's result and the run's end."""

import asyncio
import json
import sqlite3
import uuid

import uvloop
from benchmarks.peers.front import STEPS, Agent, serve


class Journal:
    """Whatever arrives during one commit shares the next."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("journal.db", check_same_thread=False)
        self._database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE journal (run, entry, body)"
        )
        self._waiting: asyncio.Queue[tuple[tuple[str, str, str], asyncio.Event]] = asyncio.Queue()

    async def record(self, run: str, entry: str, body: object) -> None:
        committed = asyncio.Event()
        self._waiting.put_nowait(((run, entry, json.dumps(body)), committed))
        await committed.wait()

    async def keep(self) -> None:
        while True:
            batch = [await self._waiting.get()]
            batch += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
            await asyncio.to_thread(self._commit, [row for row, _ in batch])
            for _, committed in batch:
                committed.set()

    def _commit(self, rows: list[tuple[str, str, str]]) -> None:
        with self._database:
            self._database.executemany("INSERT INTO journal VALUES (?, ?, ?)", rows)


async def main() -> None:
    agent, journal = Agent(), Journal()

    async def step(run: str, number: int, text: str) -> str:
        result = await agent.rotate(text)
        await journal.record(run, str(number), result)
        return result

    async def chain(text: str) -> str:
        await journal.record(run := uuid.uuid4().hex, "start", text)
        for number in range(STEPS):
            text = await step(run, number, text)
        await journal.record(run, "end", text)
        return text

    async def fan(texts: list[str]) -> list[str]:
        await journal.record(run := uuid.uuid4().hex, "start", texts)
        results = await asyncio.gather(*(step(run, number, text) for number, text in enumerate(texts)))
        await journal.record(run, "end", results)
        return results

    await asyncio.gather(journal.keep(), serve(f"SQLite {sqlite3.sqlite_version}", chain=chain, fan=fan))


uvloop.run(main())
