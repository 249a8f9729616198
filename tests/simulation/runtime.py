"""The real actor's part, with each thing that it does in the background as a move that the world picks."""

from functools import partial

from crewline.orchestrator.core import effects, inputs, machine
from crewline.orchestrator.core.records import Failure, Unreadable
from crewline.orchestrator.runtime import jobs
from crewline.orchestrator.runtime.actor import MAX_SECONDS_IN_MEMORY
from crewline.orchestrator.runtime.other_runs import Work as ForOtherRuns
from crewline.orchestrator.store.writing import RunWriter
from crewline.protocol.errors import CrewlineError
from simulation import invariants, other_runs
from simulation.attempts import Attempt
from simulation.store import Snapshots, finish


class Actor:
    """A run in memory. A crash drops it, with its attempts, its jobs and all that it has not committed."""

    listings = Snapshots()

    def __init__(self, life, run):
        self.run = run
        self.attempts = {}
        self.commits = 0
        self._life = life
        self._writer = RunWriter(run)
        self._jobs = {}

    @property
    def is_idle(self):
        timer = self.run.next_timer()
        return not self.run.is_working and (timer is None or timer - self._life.now > MAX_SECONDS_IN_MEMORY)

    def moves(self):
        moves = [attempt.move for attempt in self.attempts.values() if attempt.can_move()]
        if self._jobs and not (moves and self._life.chance.mishap("slow jobs", 0.3)):
            moves += [partial(next, job, None) for job in self._jobs.values()]
        if (timer := self.run.next_timer()) is not None and timer <= self._life.now:
            moves.append(partial(self.feed, inputs.Tick()))
        return moves

    def feed(self, given):
        """Returns the core's refusal, if there is one."""
        life, run = self._life, self.run
        life.note(given)
        # What is due may be done with any input, also one that is refused.
        is_due = (timer := run.next_timer()) is not None and timer <= life.now
        before = invariants.as_stored(run) if isinstance(given, inputs.Command) and not is_due else None
        seen = len(run.changes.events) if run.changes else 0
        life.ledger.waits.before_input(run)
        new_effects, refusal = machine.handle(run, given, life.now)
        if refusal:
            life.note(f"  refused: {refusal}")
            invariants.check_refusal(run, before, new_effects)
        life.ledger.note_input(run, given, refusal, run.changes.events[seen:] if run.changes else ())
        for effect in new_effects:
            life.note(effect)
            invariants.check_effect(self, effect)
            self._carry_out(effect)
        invariants.check_run(self)
        return refusal

    def commit(self):
        life = self._life
        if self.run.changes:
            life.note("commit")
            life.store.commit(self._writer)
            life.note_commit()
        self.commits += 1
        invariants.check_stored(self.run, life.store)

    def commit_after(self, commits):
        """Make sure that what had changed when `self.commits` had this value is stored. Later changes may not be."""
        if self.commits == commits:
            self.commit()

    def _carry_out(self, effect):
        match effect:
            case effects.StartJob():
                self._jobs[effect.ticket] = self._do_job(effect)
            case effects.Dispatch():
                self.attempts[effect.step_id] = Attempt(self._life, self, effect)
            case effects.Stop():
                self.attempts[effect.step_id].is_stopped = True
            case effects.Reply() | effects.AnswerCall():
                self.attempts[effect.step_id].replies.append((effect, self.commits))

    def _do_job(self, job):
        try:
            if isinstance(job.work, ForOtherRuns):
                value = yield from other_runs.perform(self._life, job.work)
            else:
                value = finish(jobs.perform(job.work, self, self._life.session, None))
            done = inputs.Done(job.step_id, job.ticket, value)
        except CrewlineError as error:
            awaited = self.run.jobs.get(job.step_id)
            if isinstance(error, Unreadable) and awaited and awaited.ticket == job.ticket:
                raise
            done = inputs.Done(job.step_id, job.ticket, failure=Failure.of(error))
        del self._jobs[job.ticket]
        self.feed(done)

    # What the real `jobs.perform` needs of an actor.

    async def load(self, payloads):
        for payload in payloads:
            if not payload.is_loaded:
                payload.loaded = self._life.store.value(payload)

    async def compute(self, work):
        return work()

    async def flush(self):
        self.commit()
