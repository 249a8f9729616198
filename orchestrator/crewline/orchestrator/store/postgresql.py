"""Connections to PostgreSQL, each set up so that no setting of the server, database or user changes how they work."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import sqlalchemy as sa

from crewline.orchestrator.store.failures import is_read_only
from crewline.orchestrator.store.postgresql_checks import check_server

_POOL_SIZE = 8
_IDLE_TRANSACTION_SECONDS = 10

# A server that vanishes without closing its connections is noticed in seconds, not in TCP's many minutes.
_PATIENCE = {
    "connect_timeout": 10,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}

# These go first, as plain commands, since either setting can fail the query that sets the others.
_FIRST_SETTINGS = "SET statement_timeout = 0; SET default_transaction_isolation = 'read committed'"
_SETTINGS = {
    # A transaction that always takes longer than a limit would be repeated for ever.
    "lock_timeout": "0",
    "transaction_timeout": "0",
    "idle_session_timeout": "0",
    # Below 1, times are rounded as they are read.
    "extra_float_digits": "1",
    "standard_conforming_strings": "on",
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "5",
}
# The join leaves out the settings that an older server lacks. Any `synchronous_commit` but "off" is durable.
_APPLY_SETTINGS = """
    SELECT set_config(name, wanted, false)
    FROM unnest(%s::text[], %s::text[]) AS ours (name, wanted) JOIN pg_settings USING (name)
    UNION ALL
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


def connection_name(replica: str) -> str:
    return f"crewline {replica}"


@contextmanager
def open_postgresql(url: sa.URL, replica: str) -> Iterator[sa.Engine]:
    """The pool that Crewline and DBOS share."""
    engine = create_engine(
        url,
        replica,
        idle_seconds=_IDLE_TRANSACTION_SECONDS,
        pool_pre_ping=True,
        pool_size=_POOL_SIZE,
        max_overflow=0,
        pool_timeout=None,
    )
    # The checks use plain connections: through a pooler that they refuse, settings would reach its other users.
    arguments = dict(engine.dialect.create_connect_args(url)[1]) | _connect_arguments(url, replica)
    try:
        # The lease has a connection of its own.
        check_server(url, arguments, connections=_POOL_SIZE + 1)
    except psycopg.Error as error:
        raise sa.exc.DBAPIError(None, None, error) from None
    try:
        yield engine
    finally:
        engine.dispose()


def create_engine(url: sa.URL, replica: str, *, idle_seconds: float, **options: Any) -> sa.Engine:
    """The server ends a transaction of this engine that is left idle for `idle_seconds`.

    A connection can drop without the server hearing of it. Its locks would then block the repeat of its own
    transaction for hours, while its replica lives on and so is never evicted.
    """
    engine = sa.create_engine(
        url, hide_parameters=True, connect_args=_connect_arguments(url, replica), **options
    )
    settings = _SETTINGS | {"idle_in_transaction_session_timeout": f"{idle_seconds * 1000:.0f}"}

    # `insert` puts this before SQLAlchemy's own first queries.
    @sa.event.listens_for(engine, "connect", insert=True)
    def configure(connection: psycopg.Connection, _: object) -> None:
        connection.autocommit = True
        connection.execute(_FIRST_SETTINGS)
        connection.execute(_APPLY_SETTINGS, [list(settings), list(settings.values())])
        connection.autocommit = False

    @sa.event.listens_for(engine, "handle_error")
    def reconnect_if_read_only(context: sa.engine.ExceptionContext) -> None:
        # A connection can stay read-only after the database is writable again, or lead to a former primary.
        # DBOS, too, repeats its work after a lost connection, and after few other errors.
        if is_read_only(context.original_exception):
            context.is_disconnect = True

    return engine


def _connect_arguments(url: sa.URL, replica: str) -> dict[str, Any]:
    defaults: dict[str, Any] = dict(_PATIENCE)
    if "," in ",".join(url.normalized_query.get("host", ())):
        # Of several servers, libpq would otherwise take the first that answers, even a standby.
        defaults["target_session_attrs"] = "primary"
    fixed = {"application_name": connection_name(replica), "client_encoding": "UTF8"}
    return {key: value for key, value in defaults.items() if key not in url.query} | fixed
