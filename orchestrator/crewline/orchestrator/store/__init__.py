"""What outlives a process: runs, events, files and sessions."""

from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.event_cache import EventCache
from crewline.orchestrator.store.files import FileStore
from crewline.orchestrator.store.journal import Fence, Journal
from crewline.orchestrator.store.runs import RunStore
from crewline.orchestrator.store.sessions import SessionStore
from crewline.orchestrator.store.signals import Signals


class Store:
    def __init__(self, database: Database, fence: Fence, signals: Signals) -> None:
        self.database = database
        self.guard = database.guard
        self.guard.on_stall = signals.wake_all
        self.fence = fence
        self.signals = signals
        self.event_cache = EventCache()
        self.journal = Journal(database, fence, signals, self.event_cache)
        self.runs = RunStore(database, self.event_cache)
        self.files = FileStore(database)
        self.sessions = SessionStore(database)
