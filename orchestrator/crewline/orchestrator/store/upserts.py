"""Inserting rows that may already be there. Nearly all that the orchestrator writes goes through this.

It writes the SQL itself, which is the same for both databases. SQLAlchemy would send an upsert's rows one by one,
and the driver gives up the GIL for each: that cost more than the writing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from operator import length_hint
from typing import Any

import sqlalchemy as sa

_MAX_ROWS = 128
# SQLite keeps a copy of the values that each statement last had.
_MAX_LENGTH = 256 * 1024


def put(
    connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]], update: Sequence[str] = ()
) -> None:
    """Insert rows that have the same columns. Of one that is already there, only the `update` columns change."""
    done = 0
    while done < len(rows):
        # Only powers of two, so that the database has few statements to keep prepared.
        count = min(1 << (len(rows) - done).bit_length() - 1, _MAX_ROWS)
        batch, columns = rows[done : done + count], tuple(rows[0])
        values: Any = tuple([row[column] for row in batch for column in columns])
        done += count
        if count > 1 and sum(map(length_hint, values)) > _MAX_LENGTH:
            count, values = 1, [tuple(row[column] for column in columns) for row in batch]
        connection.exec_driver_sql(
            _upsert(connection.dialect.name, table, columns, tuple(update), count), values
        )


@cache
def _upsert(
    dialect: str, table: sa.Table, columns: tuple[str, ...], update: tuple[str, ...], count: int
) -> str:
    row = ", ".join(["?" if dialect == "sqlite" else "%s"] * len(columns))
    names, key = (", ".join(f'"{x}"' for x in part) for part in (columns, table.primary_key.columns.keys()))
    changes = ", ".join(f'"{x}" = excluded."{x}"' for x in update)
    action = f"UPDATE SET {changes}" if update else "NOTHING"
    rows = ", ".join([f"({row})"] * count)
    return f"INSERT INTO {table.name} ({names}) VALUES {rows} ON CONFLICT ({key}) DO {action}"
