"""The SQLite file: what Crewline needs of it, and how it is set up."""

from __future__ import annotations

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock
import sqlalchemy as sa

from crewline.orchestrator.store.failures import is_full
from crewline.protocol.errors import ConfigurationError

# Crewline and DBOS both use RETURNING, which came with this version.
_OLDEST_VERSION = (3, 35)

_PRAGMAS = ("auto_vacuum=FULL", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON")

_ANOTHER_FILE = "name another file in CREWLINE_DATABASE_URL"


@contextmanager
def open_sqlite(url: sa.URL) -> Iterator[sa.Engine]:
    """The file is this orchestrator's alone until the block ends."""
    file = Path(str(url.database))
    _check_version()
    _check_writable(file)
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(f"{file}.lock", timeout=0))
        except filelock.Timeout:
            raise ConfigurationError(f"another orchestrator is using {file}") from None
        file.touch(mode=0o600)
        # One connection, shared with DBOS: writers wait their turn in the pool, not in SQLite's sleeping retries.
        engine = sa.create_engine(url, pool_size=1, max_overflow=0, pool_timeout=3600, hide_parameters=True)
        stack.callback(engine.dispose)

        @sa.event.listens_for(engine, "connect")
        def configure(connection: Any, _: object) -> None:
            # This comes first because the pragmas change the file.
            _check_not_foreign(connection, file)
            connection.isolation_level = "IMMEDIATE"
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")

        yield engine


def rewrite_file(engine: sa.Engine) -> str:
    """Rebuild the file from its live rows, and empty its log. Returns what prevented that, if anything did.

    `PRAGMA secure_delete` is not enough: it misses the copies that rows leave when they move between pages.
    """
    file = Path(str(engine.url.database))
    no_room = "rewriting it takes free space of twice its size, there and in TMPDIR"
    in_use = "another program is reading it"
    with engine.connect() as connection:
        if not _empty_log(connection):
            return in_use
        usage = shutil.disk_usage(file.parent)
        # Some file systems report no size at all.
        if usage.total and usage.free < 2 * file.stat().st_size:
            return no_room
        try:
            connection.exec_driver_sql("VACUUM")
        except sa.exc.OperationalError as error:
            if not is_full(error):
                raise
            _empty_log(connection)
            return no_room
        return "" if _empty_log(connection) else in_use


def _empty_log(connection: sa.Connection) -> bool:
    """Move the write-ahead log into the file, and say whether that worked."""
    return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()


def _check_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_VERSION:
        needed = ".".join(map(str, _OLDEST_VERSION))
        raise ConfigurationError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and Crewline needs {needed} or later",
            suggested_fix="Install Crewline with a Python that brings its own SQLite, such as one from"
            " `uv python install`, or set CREWLINE_DATABASE_URL to a PostgreSQL database.",
        )


def _check_writable(file: Path) -> None:
    if file.is_dir() or not file.parent.is_dir():
        problem = "it is a folder" if file.is_dir() else "its folder does not exist"
        raise ConfigurationError(
            f"cannot open the database {file}: {problem}", suggested_fix=f"Mend that, or {_ANOTHER_FILE}."
        )
    for path in (file.parent, file, Path(f"{file}-wal"), Path(f"{file}-shm")):
        if path.exists() and not os.access(path, os.W_OK):
            raise ConfigurationError(
                f"cannot open the database {file}: {path} is read-only for this user",
                suggested_fix=f"Make it writable, or {_ANOTHER_FILE}.",
            )


def _check_not_foreign(connection: sqlite3.Connection, file: Path) -> None:
    tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    if tables and "crewline_version" not in tables:
        raise ConfigurationError(
            f"the database {file} belongs to another program: it has the table {tables[0]!r} and none of Crewline's",
            suggested_fix=f"Move it away, or {_ANOTHER_FILE}.",
        )
