"""One history: a run and its children, and all that happens to them in simulated time, drawn from one seed."""

from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.records import Place
from simulation import people, rules, wait_rules
from simulation.chance import Chance
from simulation.invariants import require
from simulation.life import Life
from simulation.workflows import random_run, random_workflow

_MAX_TROUBLED_MOVES = 200
_MAX_CALM_MOVES = 20_000
_SECONDS_A_MOVE = 0.01


class World:
    def __init__(self, seed):
        self.chance = Chance(seed)
        self.now = 1.0
        self.history = []
        self.lives = {}
        self.workflows = []
        """The first run's, its children's, and that of their children."""
        self.stray_messages = []
        """Copies of messages between runs, which can arrive after later ones."""

    def play(self):
        """Raises `Broken` at the first rule that is broken, and lets any exception of the core through."""
        self.root = self.start(*random_run(self.chance, self.workflow_at(0), "readme=first"))
        self._play_to_an_end()
        for _ in range(self.chance.choice([0, 1, 1, 3])):
            if (command := people.command_after_the_end(self.root)) is None:
                break
            self._command(self.root, command)
            self._play_to_an_end()
        if self.chance.feature("a fork", 0.1):
            self.root = self.start(*people.fork(self.root))
            self._play_to_an_end()
        for life in self.lives.values():
            rules.check_history(life)

    def workflow_at(self, depth):
        if depth == len(self.workflows):
            self.workflows.append(random_workflow(self.chance, depth))
        return self.workflows[depth]

    def start(self, record, plan, fork=None):
        record.place = Place(key="") if plan.workflow.limit else None
        life = self.lives[record.id] = Life(self, record, plan)
        life.create(fork)
        return life

    def _play_to_an_end(self):
        troubled = self.chance.randrange(_MAX_TROUBLED_MOVES) * self.chance.choice([1, 1, 3])
        for moves in range(troubled + _MAX_CALM_MOVES):
            self.chance.is_calm = moves >= troubled
            self.now += _SECONDS_A_MOVE
            possible = [(life, move) for life in self.lives.values() for move in life.moves()]
            if not possible and self.root.run.record.state.ended:
                return None
            if self.chance.is_calm or self.chance.random() > 0.15 or not self._interfere():
                self._move(possible)
        return require(False, "none stuck or looping", f"it has not ended after {_MAX_CALM_MOVES} calm moves")

    def _move(self, possible):
        if not possible:
            return self._wait_or_act()
        life, move = self.chance.choice(possible)
        move()
        return life.actor.commit() if life.actor and self.chance.random() < 0.1 else None

    def _wait_or_act(self):
        """Nothing can happen before time passes or a person acts."""
        lives = self.lives.values()
        for life in lives:
            wait_rules.check_no_attempt_is_held(life)
        awaited = people.awaited_command(self)
        times = [x for life in lives for x in (life.next_time(), life.line.next_time()) if x is not None]
        if times and (awaited is None or self.chance.random() < 0.5):
            # It stops just short, so that a signal or a command can still come first.
            self.now = max(self.now, min(times) - self.chance.choice([0, 2.5]) * _SECONDS_A_MOVE)
        else:
            require(awaited, "none stuck or looping", "nothing can happen any more")
            self._command(*awaited)

    def _interfere(self):
        chance = self.chance
        life = chance.choice(
            [x for x in self.lives.values() if x.actor or not x.run.record.state.ended] or [self.root]
        )
        actor = life.actor
        if actor and chance.mishap("a crash", 0.15):
            life.crash()
        elif actor and not actor.run.draining and chance.mishap("a drain", 0.07):
            actor.feed(inputs.Drain())
        elif actor and chance.mishap("a fault in the orchestrator", 0.01):
            life.fault()
        elif chance.mishap("a delay", 0.1):
            self.now += chance.choice([1, 5, 100])
        elif self.stray_messages and chance.random() < 0.4:
            self.stray_messages.pop(chance.randrange(len(self.stray_messages)))()
        elif command := people.any_command(life):
            self._command(life, command)
        elif awaited := people.awaited_command(self):
            self._command(*awaited)
        else:
            return False
        return True

    def _command(self, life, command):
        is_parked, actor = life.actor is None, life.load()
        actor.feed(command)
        # Until the reply, a crash can still take the command back.
        if is_parked or self.chance.random() < 0.7:
            actor.commit()
