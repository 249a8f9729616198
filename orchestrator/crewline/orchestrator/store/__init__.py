"""What outlives a process: runs, events, files and sessions."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import sqlalchemy as sa

from crewline.config.settings import Settings
from crewline.orchestrator.store.claims import Claims, SharedClaims
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.files import FileStore
from crewline.orchestrator.store.journal import Journal
from crewline.orchestrator.store.opening import open_database, starting
from crewline.orchestrator.store.runs import RunStore
from crewline.orchestrator.store.sessions import SessionStore
from crewline.orchestrator.store.signals import Signals
from crewline.orchestrator.store.tails import Tails


class Store:
    def __init__(self, database: Database, claims: Claims, signals: Signals) -> None:
        self.database = database
        self.room = database.room
        self.room.on_stall = signals.wake_all
        self.claims = claims
        self.signals = signals
        self.tails = Tails()
        self.journal = Journal(database, claims, signals, self.tails)
        self.runs = RunStore(database, self.tails)
        self.files = FileStore(database)
        self.sessions = SessionStore(database)


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    """On PostgreSQL, this process is one of the replicas until the block ends."""
    with ExitStack() as stack:
        database, claims, signals = stack.enter_context(open_database(settings)), Claims(), Signals()
        if replica := database.replica:
            # Imported here because SQLite has no need of the driver.
            from crewline.orchestrator.store.lease import Lease
            from crewline.orchestrator.store.postgresql import create_engine

            engine = create_engine(
                database.engine.url,
                replica,
                # A beat that was cut off must be out of the way while there is still time for another.
                idle_seconds=settings.lease_seconds / 2,
                poolclass=sa.NullPool,
                # A connection that broke while it listened cannot be reset, and is closed anyway.
                pool_reset_on_return=None,
            )
            lease = Lease(engine, replica, settings.lease_seconds, signals)
            # One process uses a home at a time, so the last one that used this home is dead.
            note = settings.make_home() / "replica"
            note.touch()
            with starting(database.engine.url):
                lease.join(predecessor=note.read_text())
            stack.callback(lease.leave)
            note.write_text(replica)
            claims = SharedClaims(database, lease)
        yield Store(database, claims, signals)
