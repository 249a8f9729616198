"""The real actor's part, with each thing that it does in the background as a move that the world picks."""

from functools import partial

from crewline.orchestrator.core import effects, inputs, machine
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.runtime import jobs
from crewline.orchestrator.runtime.actor import MAX_SECONDS_IN_MEMORY
from crewline.orchestrator.store.reading import Unreadable
from crewline.orchestrator.store.writing import RunWriter
from crewline.protocol.errors import CrewlineError
from simulation import invariants
from simulation.attempts import Attempt
from simulation.store import Snapshots, finish


class Actor:
    """A run in memory. A crash drops it, with its attempts, its jobs and all that it has not committed."""

    listings = Snapshots()

    def __init__(self, world, run):
        self.run = run
        self.attempts = {}
        self.commits = 0
        self._world = world
        self._writer = RunWriter(run)
        self._jobs = []

    @property
    def is_idle(self):
        timer = self.run.next_timer()
        return not self.run.is_working and (timer is None or timer - self._world.now > MAX_SECONDS_IN_MEMORY)

    def moves(self):
        moves = [attempt.move for attempt in self.attempts.values() if attempt.can_move()]
        if not (moves and self._world.chance.mishap("slow jobs", 0.3)):
            moves += [partial(self._do_job, job) for job in self._jobs]
        if (timer := self.run.next_timer()) is not None and timer <= self._world.now:
            moves.append(partial(self.feed, inputs.Tick()))
        return moves

    def feed(self, given):
        """Returns the core's refusal, if there is one."""
        world, run = self._world, self.run
        world.note(given)
        before = invariants.as_stored(run) if isinstance(given, inputs.Command) else None
        seen = len(run.changes.events) if run.changes else 0
        new_effects, refusal = machine.handle(run, given, world.now)
        if refusal:
            world.note(f"  refused: {refusal}")
            invariants.check_refusal(run, before, new_effects)
        world.ledger.note_input(run, given, refusal, run.changes.events[seen:] if run.changes else ())
        for effect in new_effects:
            world.note(effect)
            invariants.check_effect(self, effect)
            self._carry_out(effect)
        invariants.check_run(self)
        return refusal

    def commit(self):
        world = self._world
        if self.run.changes:
            world.note("commit")
            world.store.commit(self._writer)
            world.ledger.commit()
        self.commits += 1
        invariants.check_stored(self.run, world.store)

    def commit_after(self, commits):
        """Make sure that what had changed when `self.commits` had this value is stored. Later changes may not be."""
        if self.commits == commits:
            self.commit()

    def _carry_out(self, effect):
        match effect:
            case effects.StartJob():
                self._jobs.append(effect)
            case effects.Dispatch():
                self.attempts[effect.step_id] = Attempt(self._world, self, effect)
            case effects.Stop():
                self.attempts[effect.step_id].is_stopped = True
            case effects.Reply() | effects.AnswerCall():
                self.attempts[effect.step_id].replies.append((effect, self.commits))

    def _do_job(self, job):
        self._jobs.remove(job)
        try:
            done = inputs.Done(
                job.step_id, job.ticket, finish(jobs.perform(job.work, self, self._world.session, None))
            )
        except CrewlineError as error:
            awaited = self.run.jobs.get(job.step_id)
            if isinstance(error, Unreadable) and awaited and awaited.ticket == job.ticket:
                raise
            done = inputs.Done(job.step_id, job.ticket, failure=Failure.of(error))
        self.feed(done)

    # What the real `jobs.perform` needs of an actor.

    async def load(self, payloads):
        for payload in payloads:
            if not payload.is_loaded:
                payload.loaded = self._world.store.value(payload)

    async def compute(self, work):
        return work()

    async def flush(self):
        self.commit()
