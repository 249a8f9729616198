"""Sorts database errors: those to wait out, those that need an operator, and faults of one statement."""

from __future__ import annotations

import json
import sqlite3

import pydantic
import sqlalchemy as sa

from crewline.orchestrator.store import deltas
from crewline.protocol.errors import DatabaseUnusable

_PASSING_ON_SQLITE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}

# PostgreSQL's SQLSTATE codes. Two characters stand for a whole class.
_DISK_FULL = "53100"
_NOT_PERMITTED = "42501"
_READ_ONLY = "25006"
_PASSING_ON_POSTGRESQL = (
    "08",  # connection exception
    _READ_ONLY,
    _NOT_PERMITTED,
    "25P03",  # idle in a transaction for too long
    "40",  # deadlock or serialization failure
    "53",  # out of disk, memory or connections
    "55P03",  # lock not available
    "57",  # cancelled, or shutting down
    "58030",  # I/O error
)
_DAMAGED = ("XX001", "XX002", "58P01")
_TABLE_MISSING = "42P01"

_RESTORE_SQLITE = (
    "Stop the orchestrator (`crewline down` for a local stack) and restore a backup, or save what is readable"
    " with the sqlite3 program's `.recover`. To start empty, move the file and its -wal file away."
)


def name_of(url: sa.URL) -> str:
    """How messages name the database. It leaves out the user and every option, so it never holds a password."""
    if url.get_backend_name() == "sqlite":
        return f"the database {url.database}"
    hosts = url.normalized_query.get("host") or [":".join(str(x) for x in (url.host, url.port) if x)]
    place = ", ".join(hosts)
    return f"the PostgreSQL database {url.database or ''}".rstrip() + (f" at {place}" if place else "")


def is_full(error: BaseException | None) -> bool:
    return _sqlite_code(error) == sqlite3.SQLITE_FULL or _sqlstate(error) == _DISK_FULL


def is_read_only(error: BaseException | None) -> bool:
    return _sqlstate(error) == _READ_ONLY


def is_passing(error: Exception) -> bool:
    """Whether the same transaction can succeed later."""
    if not isinstance(error, sa.exc.DBAPIError):
        return False
    if isinstance(error.orig, sqlite3.Error):
        return _sqlite_code(error) in _PASSING_ON_SQLITE
    if state := _sqlstate(error):
        return error.connection_invalidated or state.startswith(_PASSING_ON_POSTGRESQL)
    # The server has not answered.
    return error.connection_invalidated or isinstance(error, sa.exc.OperationalError)


def as_unusable(error: Exception, url: sa.URL) -> DatabaseUnusable | None:
    """The error to show when the database itself is at fault, and only an operator can mend it."""
    code, state, reason = _sqlite_code(error), _sqlstate(error), str(_cause(error)).partition("\n")[0]
    if state == _NOT_PERMITTED:
        return lacks_privilege(name_of(url), reason)
    if code == sqlite3.SQLITE_NOTADB:
        problem = "is damaged, or is not a SQLite file"
    elif code == sqlite3.SQLITE_CORRUPT or state in _DAMAGED:
        problem = f"is damaged ({reason})"
    elif _is_garbled(error):
        # The reason is left out because it quotes the value.
        problem = "is damaged (a stored value cannot be read)"
    elif state == _TABLE_MISSING or (code and reason.startswith("no such table")):
        problem = f"has lost a table ({reason})"
    else:
        return None
    return _needs_restoring(url, problem)


def damaged(url: sa.URL, sign: str) -> DatabaseUnusable:
    return _needs_restoring(url, f"is damaged ({sign})")


def _needs_restoring(url: sa.URL, problem: str) -> DatabaseUnusable:
    fix = (
        _RESTORE_SQLITE
        if url.get_backend_name() == "sqlite"
        else "Stop the orchestrator and restore a backup."
    )
    return DatabaseUnusable(f"{name_of(url)} {problem}", suggested_fix=fix)


def lacks_privilege(name: str, reason: str) -> DatabaseUnusable:
    return DatabaseUnusable(
        f"{name} does not give its user the privileges that Crewline needs ({reason})",
        suggested_fix="Make the user its owner, or grant CREATE on the database and on the schema, and every"
        " privilege on the tables of Crewline and of the schema dbos.",
    )


def _is_garbled(error: Exception) -> bool:
    """Damage inside a long value passes the database's own checks, and shows when the value is decoded."""
    if isinstance(error, pydantic.ValidationError):
        return error.errors()[0]["type"] == "json_invalid"
    if isinstance(cause := _cause(error), sqlite3.OperationalError):
        return str(cause).startswith("Could not decode to UTF-8")
    return isinstance(error, json.JSONDecodeError | UnicodeDecodeError | deltas.DeltaError)


def _cause(error: BaseException | None) -> BaseException | None:
    return error.orig if isinstance(error, sa.exc.DBAPIError) else error


def _sqlstate(error: BaseException | None) -> str:
    return getattr(_cause(error), "sqlstate", None) or ""


def _sqlite_code(error: BaseException | None) -> int:
    """The primary result code, which is the low byte of the extended one."""
    return getattr(_cause(error), "sqlite_errorcode", 0) & 0xFF
