"""What survives a crash: the rows that the real writer makes, the files and the session. All are in memory."""

import json
from collections import deque

from crewline.orchestrator.core.records import KeptSignal, Plan, Run, Unreadable
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.store import formats, tables
from crewline.orchestrator.store.journal import Write
from crewline.protocol.errors import StaleWrite
from crewline.protocol.snapshots import Entry


class Store:
    def __init__(self):
        self.run_row = None
        self.documents, self.steps, self.payloads, self.signals = {}, {}, {}, {}

    def commit(self, writer):
        write = Write()
        writer.add_changes(write)
        (self.run_row,) = write.rows[tables.runs]
        self.documents.update((x["name"], x["body"]) for x in write.rows.get(tables.documents, ()))
        self.steps.update((x["position"], x["body"]) for x in write.rows[tables.steps])
        self.payloads.update((x["key"], x["body"]) for x in write.rows.get(tables.payloads, ()))
        for row in write.rows.get(tables.signals, ()):
            self.signals[row["sequence"]] = KeptSignal(
                row["sequence"], row["name"], row["time"], row["value"]
            )
        for deletion in write.deletions:
            deletion(self)

    def execute(self, statement, rows):
        """The writer's only statements are deletions."""
        table = {tables.payloads: self.payloads, tables.signals: self.signals}.get(statement.table)
        for row in rows if table is not None else ():
            table.pop(row["unused"], None)

    def read_record(self):
        return Run.model_validate_json(self.run_row["body"])

    def read_plan(self):
        return Plan.model_validate_json(self.documents["plan"])

    def read_run(self):
        steps = [formats.read_step(body, at, tables.FORMAT, None) for at, body in sorted(self.steps.items())]
        run = RunState(self.read_record(), self.read_plan(), steps)
        for _, signal in sorted(self.signals.items()):
            run.signals.setdefault(signal.name, deque()).append(signal)
        return run

    def value(self, payload):
        """Read a payload and leave it unloaded, so that looking at it hides no missing load in the core."""
        if payload is None or payload.is_loaded:
            return payload and payload.value
        if payload.key not in self.payloads:
            raise Unreadable("a value", "run", KeyError(payload.key))
        return json.loads(self.payloads[payload.key])


class Snapshots:
    """In place of the real `Listings`. A snapshot's id spells out its files."""

    store = None

    async def load(self, snapshot):
        return {path: Entry(content) for path, content in files_in(snapshot).items()}

    async def save(self, files):
        return " ".join(sorted(f"{path}={entry.sha256}" for path, entry in files.items()))


def files_in(snapshot):
    return dict(file.split("=") for file in (snapshot or "").split())


class Session:
    """In place of the real `SessionStore`."""

    def __init__(self, chance):
        self.context = {}
        self._chance = chance

    async def write_back(self, _record, updates):
        if self._chance.mishap("a changed session", 0.2):
            raise StaleWrite("the session has changed", details={"keys": sorted(updates)})
        self.context |= updates


def finish(coroutine):
    """Run real asynchronous code whose I/O is all in memory, so that it never waits."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("it waits for real I/O")
