"""Brings Crewline's tables up to date."""

import logging
from pathlib import Path

import sqlalchemy as sa

from crewline.orchestrator.store.failures import name_of
from crewline.orchestrator.store.tables import metadata
from crewline.protocol.errors import ConfigurationError

_log = logging.getLogger("crewline.store")

MIGRATIONS = Path(__file__).parent / "migrations"
# A version that cannot share a database holds this for as long as it runs, so an upgrade waits for its end.
_MIGRATION_LOCK = 0x63726577


def migrate(engine: sa.Engine) -> None:
    known = sorted(file.stem for file in (MIGRATIONS / "versions").glob("v*.py"))
    with engine.begin() as connection:
        if engine.dialect.name == "postgresql":
            _wait_for_other_migrations(connection)
        if sa.inspect(connection).has_table("crewline_version"):
            current = connection.scalar(sa.text("SELECT version_num FROM crewline_version"))
            if current == known[-1]:
                return
            if current not in known:
                raise ConfigurationError(
                    f"{name_of(engine.url)} was written by a newer Crewline; upgrade this one"
                )
        elif engine.dialect.name == "sqlite":
            # Alembic would cost a new home a third of a second, and 8 MB for as long as the process lasts.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            metadata.create_all(connection)
            connection.exec_driver_sql(
                "CREATE TABLE crewline_version (version_num VARCHAR(32) PRIMARY KEY NOT NULL)"
            )
            connection.exec_driver_sql("INSERT INTO crewline_version VALUES (?)", (known[-1],))
            return
        upgrade(connection)


def upgrade(connection: sa.Connection) -> None:
    # Imported here because it takes longer than the rest of a start on a current database.
    from alembic import command, config

    if connection.dialect.name == "sqlite":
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
