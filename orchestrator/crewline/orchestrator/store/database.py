"""Opening, migrating and using the database: SQLite in the home, or PostgreSQL by URL."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import filelock
import sqlalchemy as sa
from prometheus_client import Counter
from sqlalchemy.dialects import postgresql, sqlite

from crewline.orchestrator.store.room import Room, is_full
from crewline.protocol.errors import ConfigurationError, Unreachable
from crewline.protocol.settings import Settings

_log = logging.getLogger("crewline.store")

_T = TypeVar("_T")

MIGRATIONS = Path(__file__).parent / "migrations"
# A version that cannot share a database holds this for as long as it runs, so an upgrade waits for its end.
_MIGRATION_LOCK = 0x63726577

_FAILURES = Counter(
    "crewline_database_failures", "Transactions that the database failed, and that were repeated."
)


class Fenced(Unreachable):
    def __init__(self) -> None:
        super().__init__("this replica was silent for its whole lease, and others have taken over its runs")


class Database:
    def __init__(
        self, engine: sa.Engine, threads: ThreadPoolExecutor, replica: str | None, room: Room
    ) -> None:
        self.engine = engine
        self.room = room
        self.replica = replica
        """This process's name among those that share a PostgreSQL database. It is new at every start."""
        self._threads = threads

    async def run(self, work: Callable[[sa.Connection], _T]) -> _T:
        """Do `work` in one transaction, off the event loop.

        While the database is down or full this keeps trying, so runs stall instead of failing. A commit can
        succeed and still be reported lost, so `work` must be safe to repeat. A call gives up on a full disk.
        """
        delay, stalled, maybe_committed = 0.02, False, False
        with ExitStack() as stall:
            while True:
                try:
                    return await asyncio.get_running_loop().run_in_executor(
                        self._threads, self._transact, work
                    )
                except sa.exc.DBAPIError as error:
                    if not (isinstance(error, sa.exc.OperationalError) or error.connection_invalidated):
                        raise
                    maybe_committed |= not is_full(error)
                    if is_full(error) and not stalled:
                        if not (maybe_committed or self.room.may_wait):
                            raise
                        stalled = True
                        stall.enter_context(self.room.waiting())
                    _FAILURES.inc()
                    _log.warning("the database failed; trying again in %.2f s: %s", delay, error.orig)
                    await asyncio.sleep(delay)
                    delay = min(delay * 2, 2)

    def _transact(self, work: Callable[[sa.Connection], _T]) -> _T:
        with self.engine.begin() as connection:
            return work(connection)


def put(
    connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]], update: Sequence[str] = ()
) -> None:
    """Insert rows. Of one that is already there, only the `update` columns change."""
    if rows:
        connection.execute(_upsert(connection.dialect.name, table, tuple(update)), rows)


@cache
def _upsert(dialect: str, table: sa.Table, update: tuple[str, ...]) -> sa.Executable:
    """Building a statement costs more than executing it."""
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    key = list(table.primary_key)
    if update:
        return insert.on_conflict_do_update(index_elements=key, set_={x: insert.excluded[x] for x in update})
    return insert.on_conflict_do_nothing(index_elements=key)


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """Bring the tables up to date. A SQLite file is taken for this orchestrator alone."""
    url = _url(settings)
    replica = None if url.get_backend_name() == "sqlite" else secrets.token_hex(6)
    room = Room(url)
    with ExitStack() as stack:
        try:
            engine = _open_postgres(url, replica, stack) if replica else _open_sqlite(url, room, stack)
            _migrate(engine)
        except sa.exc.DBAPIError as error:
            if is_full(error):
                raise room.full("the orchestrator cannot start") from None
            raise ConfigurationError(f"cannot open the database {url.set(query={})}: {error.orig}") from None
        threads = stack.enter_context(ThreadPoolExecutor(4 if replica else 1, "database"))
        sa.event.listen(engine, "handle_error", room.notice)
        yield Database(engine, threads, replica, room)


def connection_name(replica: str) -> str:
    return f"crewline {replica}"


def postgres_engine(url: sa.URL, replica: str, **options: Any) -> sa.Engine:
    # A server that vanishes without closing its connections is noticed in seconds, not in TCP's many minutes.
    patience = {
        "connect_timeout": 10,
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "tcp_user_timeout": 15_000,
    }
    arguments = {key: value for key, value in patience.items() if key not in url.query}
    return sa.create_engine(
        url,
        hide_parameters=True,
        connect_args=arguments | {"application_name": connection_name(replica)},
        **options,
    )


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.make_home() / "crewline.db"))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return url.set(drivername="sqlite", database=str(settings.home / url.database))
    except (sa.exc.ArgumentError, ValueError):
        pass
    raise ConfigurationError("CREWLINE_DATABASE_URL must be postgresql://USER@HOST/NAME or sqlite:///FILE")


def _open_sqlite(url: sa.URL, room: Room, stack: ExitStack) -> sa.Engine:
    file = Path(str(url.database))
    room.check_can_open()
    file.touch(mode=0o600)
    try:
        stack.enter_context(filelock.FileLock(f"{file}.lock", timeout=0))
    except filelock.Timeout:
        raise ConfigurationError(f"another orchestrator is using {file}") from None
    # One connection, shared with DBOS: writers wait their turn in the pool, not in SQLite's sleeping retries.
    engine = sa.create_engine(url, pool_size=1, max_overflow=0, pool_timeout=3600, hide_parameters=True)
    stack.callback(engine.dispose)
    # One statement for many rows. The driver would give up the GIL three times for each.
    engine.dialect.use_insertmanyvalues_wo_returning = True

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.isolation_level = "IMMEDIATE"
        for pragma in ("auto_vacuum=FULL", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _open_postgres(url: sa.URL, replica: str, stack: ExitStack) -> sa.Engine:
    engine = postgres_engine(url, replica, pool_pre_ping=True, pool_size=8, max_overflow=0, pool_timeout=None)
    stack.callback(engine.dispose)
    return engine


def _migrate(engine: sa.Engine) -> None:
    known = sorted(file.stem for file in (MIGRATIONS / "versions").glob("v*.py"))
    with engine.begin() as connection:
        if engine.dialect.name == "postgresql":
            _wait_for_other_migrations(connection)
        if sa.inspect(connection).has_table("crewline_version"):
            current = connection.scalar(sa.text("SELECT version_num FROM crewline_version"))
            if current == known[-1]:
                return
            if current not in known:
                raise ConfigurationError("the database was written by a newer Crewline; upgrade this one")
        # Imported here because it takes longer than the rest of a start on a current database.
        from alembic import command, config

        if engine.dialect.name == "sqlite":
            # The driver would run each CREATE in a transaction of its own.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        options = config.Config(attributes={"connection": connection})
        options.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(options, "head")


def _wait_for_other_migrations(connection: sa.Connection) -> None:
    if not connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_MIGRATION_LOCK))):
        _log.info(
            "waiting for another orchestrator to migrate the database or, if it is an older one, to stop"
        )
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
