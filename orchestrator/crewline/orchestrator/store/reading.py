"""What the readers of runs share: sizes of rows, and what becomes of a record that cannot be parsed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from crewline.orchestrator.core.records import Failure, Plan, Run, Unreadable
from crewline.orchestrator.store.tables import FORMAT, documents, events, payloads, runs, steps
from crewline.protocol import limits
from crewline.protocol.errors import NotFound, Unreachable

_T = TypeVar("_T")

PAGE_BYTES = 4 * limits.MIB
SMALL_ROW_BYTES = 256 * 1024


class _Length(sa.FunctionElement[int]):
    """In bytes on PostgreSQL, which knows that without reading the text. SQLite before 3.43 has no such function."""

    inherit_cache = True
    type = sa.Integer()


@compiles(_Length)
def _length(element: _Length, compiler: sa.sql.compiler.SQLCompiler, **options: Any) -> str:
    name = "octet_length" if compiler.dialect.name == "postgresql" else "length"
    return f"{name}({compiler.process(element.clauses, **options)})"


def if_small(column: sa.Column[str]) -> sa.Label[str | None]:
    """NULL for long text, which is fetched by itself: PostgreSQL's driver holds all the rows of a query at once."""
    return sa.case((_Length(column) <= SMALL_ROW_BYTES, column)).label(column.name)


RUN_ID = sa.bindparam("run_id", type_=sa.Text)
RUN_BODY = sa.select(runs.c.body).where(runs.c.id == RUN_ID)
_RUN_ROW = sa.select(runs).where(runs.c.id == RUN_ID)
_DOCUMENT = sa.select(documents.c.body).where(
    documents.c.run_id == RUN_ID, documents.c.name == sa.bindparam("name")
)
_STEP = sa.select(steps.c.body).where(steps.c.run_id == RUN_ID, steps.c.position == sa.bindparam("at"))
_PAYLOAD = sa.select(payloads.c.body).where(
    payloads.c.run_id == RUN_ID, payloads.c.key == sa.bindparam("key")
)
_STEP_COUNT = sa.select(sa.func.count()).where(steps.c.run_id == RUN_ID)
_LAST_SEQUENCE = sa.select(sa.func.max(events.c.sequence)).where(events.c.run_id == RUN_ID)


class TooNew(Unreachable):
    """In a rolling upgrade, a client that tries again reaches a replica that can read the run."""


def no_run(run_id: str) -> NotFound:
    return NotFound(f"there is no run {run_id!r}", suggested_fix="`crewline runs list` shows the runs.")


def check_format(run_id: str, run_format: int) -> None:
    if run_format > FORMAT:
        raise TooNew(f"a newer Crewline has written the run {run_id}; upgrade this orchestrator")


def read_plan(connection: sa.Connection, run_id: str) -> Plan:
    return parse(Plan.model_validate_json, read_document(connection, run_id, "plan"), "the plan", run_id)


def read_document(connection: sa.Connection, run_id: str, name: str) -> str | None:
    body: str | None = connection.scalar(_DOCUMENT, {"run_id": run_id, "name": name})
    return body


def read_long_step(connection: sa.Connection, run_id: str, position: int) -> str:
    body: str | None = connection.scalar(_STEP, {"run_id": run_id, "at": position})
    if body is None:
        raise no_run(run_id)
    return body


def read_payload(connection: sa.Connection, run_id: str, key: str) -> str | None:
    body: str | None = connection.scalar(_PAYLOAD, {"run_id": run_id, "key": key})
    return body


def read_record(connection: sa.Connection, run_id: str, body: str | None = None) -> Run:
    """The run's own record or, if that cannot be read, what its columns say, with the cause as its error."""
    try:
        body = body or connection.scalar(RUN_BODY, {"run_id": run_id})
        record = parse(Run.model_validate_json, body, "the record", run_id)
        # Earlier formats did not store the count.
        record.step_count = record.step_count or connection.scalars(_STEP_COUNT, {"run_id": run_id}).one()
        return record
    except Unreadable as error:
        row = connection.execute(_RUN_ROW, {"run_id": run_id}).mappings().first()
        if row is None:
            raise no_run(run_id) from None
        columns = {
            name: row[name] for name in ("id", "request_id", "session_id", "state", "started_at", "ended_at")
        }
        last = connection.scalar(_LAST_SEQUENCE, {"run_id": run_id}) or 0
        return Run(**columns, workflow="", request_digest="", error=Failure.of(error), last_sequence=last)


def parse(read: Callable[[str], _T], body: str | None, part: str, run_id: str) -> _T:
    try:
        return read(body or "")
    except (ValueError, RecursionError) as error:
        raise Unreadable(part, run_id, error) from None
