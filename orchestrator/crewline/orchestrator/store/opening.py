"""Opens the database that the settings name: SQLite in the home, or PostgreSQL by URL."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import sqlalchemy as sa

from crewline.config.settings import Settings
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.disk_guard import DiskGuard
from crewline.orchestrator.store.failures import as_unusable, is_full, name_of
from crewline.orchestrator.store.schema import migrate
from crewline.orchestrator.store.sqlite import open_sqlite
from crewline.protocol.errors import ConfigurationError


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """Check that the database can serve Crewline, and bring its tables up to date."""
    url = _url(settings)
    replica = None if url.get_backend_name() == "sqlite" else secrets.token_hex(6)
    guard = DiskGuard(url)
    with ExitStack() as stack:
        with starting(url):
            guard.check_can_open()
            if replica:
                # Imported here because SQLite has no need of the driver.
                from crewline.orchestrator.store.postgresql import open_postgresql

                engine = stack.enter_context(open_postgresql(url, replica))
            else:
                engine = stack.enter_context(open_sqlite(url))
            migrate(engine)
        threads = stack.enter_context(ThreadPoolExecutor(4 if replica else 1, "database"))
        yield Database(engine, threads, replica, guard)


@contextmanager
def starting(url: sa.URL) -> Iterator[None]:
    """Turn a database error during start-up into a message that names the database and a way out."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        if is_full(error):
            raise DiskGuard(url).full("the orchestrator cannot start") from None
        raise as_unusable(error, url) or ConfigurationError(
            f"cannot open {name_of(url)}: {error.orig}",
            suggested_fix="Mend that, or name another database in CREWLINE_DATABASE_URL.",
        ) from None


def _url(settings: Settings) -> sa.URL:
    """No refusal quotes the URL: where it is malformed, any part of it may be the password."""
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.make_home() / "crewline.db"))
    text = settings.database_url.get_secret_value().strip()
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(text)
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return url.set(drivername="sqlite", database=str(settings.home / url.database))
        if url.get_backend_name() in ("postgres", "postgresql") and not _may_be_misread(text, url):
            return url.set(drivername="postgresql+psycopg")
    raise ConfigurationError(
        "CREWLINE_DATABASE_URL must be postgresql://USER:PASSWORD@HOST:PORT/NAME or sqlite:///FILE",
        suggested_fix="In a password or an option, write @ as %40 and % as %25."
        " Give several servers as postgresql://USER@/NAME?host=HOST:PORT&host=HOST:PORT.",
    )


def _may_be_misread(text: str, url: sa.URL) -> bool:
    """Whether the end of a password may have been taken for the host, where messages would show it.

    A password is read from the first ":" to the next "@". So it must not hold an "@" itself, and it may turn
    out to be a port followed by `?password=`.
    """
    if url.password is None:
        return False
    password, _, rest = text.split(":", 2)[2].partition("@")
    return "@" in rest or re.search(r"\?\w+=", password) is not None
