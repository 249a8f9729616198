"""One history: a run, and all that happens to it in simulated time, drawn from one seed."""

from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.store import tables
from crewline.protocol.states import State
from simulation import invariants, people, rules
from simulation.chance import Chance
from simulation.invariants import require
from simulation.ledger import Ledger
from simulation.runtime import Actor
from simulation.skills import random_script
from simulation.store import Session, Store
from simulation.workflows import random_run

_MAX_TROUBLED_MOVES = 150
_MAX_CALM_MOVES = 5000
_SECONDS_A_MOVE = 0.01


class World:
    def __init__(self, seed):
        self.chance = Chance(seed)
        self.now = 1.0
        self.history = []
        self.store, self.session, self.ledger = Store(), Session(self.chance), Ledger(self)
        self.scripts = {}
        record, self.first_plan = random_run(self.chance, "readme=first")
        self.actor = Actor(self, RunState(record, self.first_plan))

    def play(self):
        """Raises `Broken` at the first rule that is broken, and lets any exception of the core through."""
        self.actor.feed(inputs.Create())
        self.actor.commit()
        self._play_to_an_end()
        for _ in range(self.chance.choice([0, 1, 1, 3])):
            self._load()
            if (command := people.command_after_the_end(self, self.actor.run)) is None:
                break
            self._command(command)
            self._play_to_an_end()
        rules.check_history(self)

    def note(self, happening):
        self.history.append((self.now, happening))

    def script_of(self, step):
        if step.id not in self.scripts:
            self.scripts[step.id] = random_script(self.chance, step)
        return self.scripts[step.id]

    def _play_to_an_end(self):
        troubled = self.chance.randrange(_MAX_TROUBLED_MOVES)
        for moves in range(troubled + _MAX_CALM_MOVES):
            self.chance.is_calm = moves >= troubled
            self.now += _SECONDS_A_MOVE
            if self.actor.run.record.state.ended and not self.actor.run.changes:
                return rules.check_end(self, self.actor)
            if self.chance.is_calm or self.chance.random() > 0.15 or not self._interfere():
                self._move()
        return require(False, "none stuck or looping", f"it has not ended after {_MAX_CALM_MOVES} calm moves")

    def _move(self):
        actor = self.actor
        if actor.run.draining and actor.is_idle:
            return self._park()
        if moves := actor.moves():
            self.chance.choice(moves)()
            return actor.commit() if self.chance.random() < 0.1 else None
        actor.commit()
        if actor.run.record.state.ended:
            return None
        if actor.is_idle and self.chance.feature("parking", 0.3):
            self._park()
        return self._wait_or_act()

    def _wait_or_act(self):
        """Nothing can happen before time passes or a person acts."""
        run = self.actor.run
        command, timer = people.awaited_command(self, run), run.next_timer()
        if timer is not None and (command is None or self.chance.random() < 0.5):
            self.now = max(self.now, timer)
        elif command:
            self._command(command)
        else:
            require(self.actor.moves(), "none stuck or looping", "nothing can happen any more")

    def _interfere(self):
        chance, actor = self.chance, self.actor
        if chance.mishap("a crash", 0.15):
            self._crash()
        elif not actor.run.draining and chance.mishap("a drain", 0.07):
            actor.feed(inputs.Drain())
        elif chance.mishap("a fault in the orchestrator", 0.01):
            self._fault()
        elif chance.mishap("a delay", 0.1):
            self.now += chance.choice([1, 5, 100])
        elif command := people.any_command(self, actor.run):
            self._command(command)
        else:
            return False
        return True

    def _command(self, command):
        self.actor.feed(command)
        # Until the reply, a crash can still take the command back.
        if self.chance.random() < 0.7:
            self.actor.commit()

    def _crash(self):
        self.note("crash")
        self.ledger.crash()
        row = self.store.run_row
        is_recovered = row["state"] in (State.PENDING, State.RUNNING) or row["wake_up"] == tables.WORKING
        self._load(may_have_work=is_recovered)

    def _fault(self):
        succeeded = [step.id for step in self.actor.run.succeeded()]
        self.ledger.crash()
        self.actor = Actor(self, self.store.read_run())
        self.actor.feed(inputs.Fault(Failure(code="INTERNAL", message="a fault"), succeeded))

    def _park(self):
        run = self.actor.run
        self.actor.commit()
        self.note("parked")
        has_work = run.record.state in (State.PENDING, State.RUNNING)
        self._load(may_have_work=has_work and (run.draining or run.next_timer() is not None))

    def _load(self, *, may_have_work=False):
        """The real runtime loads a run that may have work by itself, and any other only for a command."""
        actor = self.actor = Actor(self, self.store.read_run())
        invariants.check_stored(actor.run, self.store)
        actor.feed(inputs.Load())
        is_asleep = not actor.run.is_working and actor.run.next_timer() is None
        require(
            may_have_work or is_asleep,
            "none stuck or looping",
            "it had work, and nothing would have woken it",
        )
