"""One run in the world: what is stored of it, what it has really done, and its actor while it has one."""

from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.state import PARENT, RunState
from crewline.orchestrator.core.step import Phase
from crewline.orchestrator.runtime.actors import _WAKE_EARLY_SECONDS
from simulation import invariants, rules
from simulation.invariants import require
from simulation.ledger import Ledger
from simulation.other_runs import Line
from simulation.runtime import Actor
from simulation.skills import random_script
from simulation.store import Session, Store


class Life:
    """Like the real runtime, it loads a parked run only for a message, a command or its own wake-up."""

    def __init__(self, world, record, plan):
        self.world, self.chance, self.id = world, world.chance, record.id
        self.depth = record.parent.depth if record.parent else 0
        self.store, self.session, self.ledger = Store(), Session(self.chance), Ledger(self)
        self.line = Line(self)
        self.scripts = {}
        self.children = []
        self.run = RunState(record, plan)
        """With no actor, it is only to be looked at."""
        self.actor = Actor(self, self.run)
        self.wake_at = None
        self._is_cached = False
        self._checked_end = 0

    @property
    def now(self):
        return self.world.now

    def note(self, happening):
        self.world.history.append((self.now, self.id, happening))

    def script_of(self, step):
        if step.id not in self.scripts:
            self.scripts[step.id] = random_script(self.chance, step, self.depth)
        return self.scripts[step.id]

    def tokens_spent(self):
        return self.ledger.tokens_spent + sum(child.tokens_spent() for child in self.children)

    def next_time(self):
        """When it next moves by itself."""
        return self.run.next_timer() if self.actor else self.wake_at

    def moves(self):
        actor = self.actor
        if actor is None:
            moves = [self.load] if self.wake_at is not None and self.wake_at <= self.now else []
        elif actor.is_idle:
            moves = [self._park]
        else:
            moves = actor.moves() or ([actor.commit] if self.run.changes else [])
        return moves + self.line.moves()

    def create(self, fork):
        kept = fork.kept if fork else ()
        self.ledger.inherited = {
            x.id: x.result.value for x in kept if x.result and x.phase is Phase.COMPLETED
        }
        self.actor.feed(inputs.Create(fork=fork))
        self.actor.commit()

    def load(self):
        """Returns its actor."""
        if self.actor:
            return self.actor
        if self._is_cached:
            self.actor = Actor(self, self.run)
            self.actor.feed(inputs.Tick())
        else:
            self._read()
            invariants.check_stored(self.run, self.store)
            self.actor.feed(inputs.Load())
        # Of several open questions, a child that has been read again may show its parent another one.
        has_work = self.run.attempts or self.run.jobs.keys() - {PARENT}
        needed_at = self.now if has_work else self.run.next_timer()
        is_in_time = needed_at is None or (self.wake_at is not None and self.wake_at <= needed_at)
        require(is_in_time, "none stuck or looping", "it had work, and nothing would have woken it")
        return self.actor

    def note_commit(self):
        record = self.run.record
        self.ledger.commit()
        self.wake_at = 0 if self.store.run_row["wake_up"] else None
        if record.state.ended and self._checked_end != record.last_sequence:
            self._checked_end = record.last_sequence
            rules.check_end(self, self.run)

    def crash(self):
        self.note("crash")
        self.ledger.crash()
        self.run, self.actor, self._is_cached = self.store.read_run(), None, False

    def fault(self):
        succeeded = [step.id for step in self.run.succeeded()]
        self.ledger.crash()
        self._read()
        self.actor.feed(inputs.Fault(Failure(code="INTERNAL", message="a fault"), succeeded))

    def _read(self):
        self.run = self.store.read_run()
        self.actor = Actor(self, self.run)

    def _park(self):
        run = self.run
        self.actor.commit()
        self.note("parked")
        timer = run.next_timer()
        self.wake_at = (timer - _WAKE_EARLY_SECONDS if timer else 0) if run.needs_waking else None
        self.actor, self._is_cached = None, not (run.draining or self.chance.feature("a cold cache", 0.3))
