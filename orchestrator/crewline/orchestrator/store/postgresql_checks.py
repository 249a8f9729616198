"""What Crewline needs of a PostgreSQL server, checked before anything is written to it."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from typing import Any

import psycopg
import sqlalchemy as sa

from crewline.orchestrator.store.failures import lacks_privilege, name_of
from crewline.protocol.errors import ConfigurationError

_log = logging.getLogger("crewline.store")

# DBOS's tables use gen_random_uuid(), which is built in from this version.
_OLDEST_VERSION = 13
_READ_ONLY_WAIT_SECONDS = 30

_CONNECTION_LIMIT = """
    SELECT least(
        current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int,
        CASE WHEN NOT rolsuper THEN least(nullif(rolconnlimit, -1), nullif(datconnlimit, -1)) END
    )
    FROM pg_roles, pg_database WHERE rolname = session_user AND datname = current_database()
"""
_SCHEMA_OUT_OF_SIGHT = """
    SELECT relnamespace::regnamespace::text FROM pg_class
    WHERE relname = 'crewline_version' AND to_regclass('crewline_version') IS NULL
"""
_TABLE_OUT_OF_REACH = """
    SELECT pg_class.oid::regclass::text
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace,
        unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS privilege
    WHERE relkind = 'r' AND NOT has_table_privilege(pg_class.oid, privilege)
        AND (nspname = 'dbos' OR starts_with(relname, 'crewline_') AND pg_table_is_visible(pg_class.oid))
"""


def check_server(url: sa.URL, arguments: Mapping[str, Any], connections: int) -> None:
    """Refuse a database that cannot serve a replica which opens this many connections."""
    name = name_of(url)
    _wait_until_writable(name, arguments)
    with _connect(arguments) as connection:
        _check_version(name, connection)
        _check_encoding(name, connection)
        _check_connection_limit(name, connection, connections)
        _check_search_path(name, connection)
        if table := _value(connection, _TABLE_OUT_OF_REACH):
            raise lacks_privilege(name, f"it cannot both read and change the table {table}")
        with _connect(arguments) as second:
            _check_sessions_are_kept(name, connection, second)
        if _value(connection, "SHOW fsync") == "off":
            _log.warning("%s has fsync off, so a power cut can lose or damage what it has stored", name)


def _connect(arguments: Mapping[str, Any]) -> psycopg.Connection:
    return psycopg.connect(**arguments, autocommit=True, prepare_threshold=None)


def _value(connection: psycopg.Connection, query: str) -> Any:
    with connection.transaction():
        connection.execute("SET LOCAL statement_timeout = 0; SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        row = connection.execute(query).fetchone()
    return row[0] if row else None


def _wait_until_writable(name: str, arguments: Mapping[str, Any]) -> None:
    for waited in range(_READ_ONLY_WAIT_SECONDS):
        with _connect(arguments) as connection:
            if _value(connection, "SHOW transaction_read_only") == "off":
                return
        if not waited:
            _log.warning("%s is read-only; waiting up to %d s", name, _READ_ONLY_WAIT_SECONDS)
        time.sleep(1)
    raise ConfigurationError(
        f"{name} has been read-only for {_READ_ONLY_WAIT_SECONDS} s",
        suggested_fix="Name the primary server in CREWLINE_DATABASE_URL, or turn default_transaction_read_only off.",
    )


def _check_version(name: str, connection: psycopg.Connection) -> None:
    if (version := connection.info.server_version // 10_000) < _OLDEST_VERSION:
        raise ConfigurationError(
            f"{name} is on PostgreSQL {version}, and Crewline needs {_OLDEST_VERSION} or later",
            suggested_fix="Upgrade the server, or name a newer one in CREWLINE_DATABASE_URL.",
        )


def _check_encoding(name: str, connection: psycopg.Connection) -> None:
    if (encoding := _value(connection, "SHOW server_encoding")) != "UTF8":
        raise ConfigurationError(
            f"{name} has the encoding {encoding}, and Crewline needs UTF8",
            suggested_fix="Make one with `createdb --encoding=UTF8 --locale=C --template=template0 NAME`, and name"
            " it in CREWLINE_DATABASE_URL. pg_dump and pg_restore carry over what is already stored.",
        )


def _check_connection_limit(name: str, connection: psycopg.Connection, needed: int) -> None:
    if (limit := _value(connection, _CONNECTION_LIMIT)) < needed:
        raise ConfigurationError(
            f"{name} has a connection limit of {limit} for this user, and each orchestrator needs {needed}",
            suggested_fix="Raise the CONNECTION LIMIT of the user or the database, or the server's max_connections.",
        )


def _check_search_path(name: str, connection: psycopg.Connection) -> None:
    # New, empty tables would hide every stored run, and share DBOS's one schema with the old ones.
    if schema := _value(connection, _SCHEMA_OUT_OF_SIGHT):
        raise ConfigurationError(
            f"{name} has Crewline's tables in the schema {schema}, which this user's search_path does not reach",
            suggested_fix=f"Grant USAGE on it and use `ALTER ROLE ... SET search_path = {schema}`."
            " A second Crewline needs a database of its own.",
        )
    if not _value(connection, "SELECT current_schema()"):
        raise ConfigurationError(
            f"{name} has no schema on this user's search_path that the user may use",
            suggested_fix="Create the schema, or name another with `ALTER ROLE ... SET search_path = public`.",
        )


def _check_sessions_are_kept(name: str, first: psycopg.Connection, second: psycopg.Connection) -> None:
    """Refuse a pooler that lends a server process for one transaction at a time.

    Such a pooler gives the second client the process that the first has just used or, if it takes its
    processes in turn, soon gives the first client another.
    """
    query = "SELECT pg_backend_pid()"
    own = _value(first, query)
    if _value(second, query) == own or any(_value(first, query) != own for _ in range(3)):
        raise ConfigurationError(
            f"{name} is behind a pooler in transaction mode, where LISTEN and session settings do not work",
            suggested_fix="Connect to PostgreSQL itself, or set the pooler to session mode (pool_mode = session).",
        )
