"""One `Dispatch`, from the agent's queue to `Ended`, with all that can go wrong on the way.

It follows the real attempts/dispatch.py and conversation.py. At each `yield`, anything else may happen first.
"""

from crewline.orchestrator.attempts.working_files import WorkingFiles
from crewline.orchestrator.core import approvals, effects, inputs
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure
from crewline.protocol import errors
from simulation import rules
from simulation.skills import WAITING, Skill
from simulation.store import finish

_AWAY = Failure.of(errors.AgentUnavailable("the agent does not answer"))
_TIMED_OUT = inputs.Failed(Failure.of(errors.SkillTimeout("it passed its deadline")))
_ERRORS = {
    "a skill fails": inputs.Failed(Failure(code="BROKEN", message="it broke")),
    "a skill is busy": inputs.Failed(Failure(code="BUSY", message="try again", retryable=True)),
    "a hand-back": inputs.Failed(Failure.of(errors.AgentDraining("the agent is shutting down"))),
    "a time-out": _TIMED_OUT,
}


class Attempt:
    def __init__(self, life, actor, dispatch):
        self.step = actor.run.steps[dispatch.step_id]
        self.is_stopped = False
        self.replies = []
        """Each with the number of commits before it."""
        self.skill = None
        """Set once the request has been sent."""
        self._life, self._actor, self._chance = life, actor, life.chance
        self._away_until = dispatch.away_until
        self._is_waiting = False
        self._deadline = 0
        self._moves = self._live()

    def can_move(self):
        return not self._is_waiting or self.is_stopped or self.replies or self._life.now >= self._deadline

    def move(self):
        self._is_waiting = next(self._moves, None) is WAITING

    def _live(self):
        outcome = yield from self._reach()
        late_result, cleaned_up = None, True
        if outcome is None:
            outcome = yield from self._converse()
            if outcome is _TIMED_OUT or isinstance(outcome, inputs.Stopped):
                late_result, cleaned_up = yield from self._clean_up()
            yield
        del self._actor.attempts[self.step.id]
        self._actor.feed(inputs.Ended(self.step.id, outcome, late_result, cleaned_up))

    def _reach(self):
        """Returns the outcome if the request is never sent."""
        life, actor, step = self._life, self._actor, self.step
        if self.is_stopped:
            return inputs.Stopped()
        if self._chance.mishap("a missing environment", 0.01):
            actor.feed(inputs.EnvironmentMissing("a secret is missing"))
            return inputs.Stopped()
        if self._chance.mishap("an absent agent", 0.3 if self._away_until else 0.08):
            if self._away_until and self._chance.random() < 0.7:
                life.world.now = max(life.now, self._away_until)
            return inputs.AgentAway(_AWAY)
        if self._chance.mishap("an unknown skill", 0.01):
            return inputs.Failed(Failure.of(errors.SkillNotFound("unknown skill")), sent=False)
        if not approvals.satisfies_the_operator(step) and self._chance.mishap("an operator's demand", 0.03):
            return inputs.Unapproved(f"May {step.skill} run?")
        script = life.script_of(step)
        actor.feed(inputs.AgentReached(step.id, script.context_keys))
        self._deadline, commits = actor.run.attempts[step.id].deadline, actor.commits
        self._working = finish(WorkingFiles.of(step, actor.listings))
        skill = Skill(life, actor.run, step, script, self._working)
        yield
        actor.commit_after(commits)
        if self.is_stopped:
            return inputs.Stopped()
        life.note(f"{skill.key} reaches its agent")
        rules.check_request(life, actor, step, skill)
        life.ledger.note_request(step, skill)
        self.skill = skill
        return None

    def _converse(self):
        messages = self.skill.run()
        while not self.is_stopped:
            if self._life.now >= self._deadline:
                return _TIMED_OUT
            if failed := self._mishap():
                return failed
            if self.replies:
                self._deliver_reply()
            try:
                message = next(messages)
            except StopIteration as stop:
                return self._received(stop.value)
            if message is not WAITING and (refusal := self._actor.feed(message)):
                return inputs.Failed(Failure.of(refusal))
            yield message
        return inputs.Stopped()

    def _mishap(self):
        if self._chance.is_calm or self._chance.random() > 0.4:
            return None
        if self._chance.mishap("a lost agent", 0.05):
            return self._lost()
        name = self._chance.choice(list(_ERRORS))
        return _ERRORS[name] if self._chance.mishap(name, 0.3) else None

    def _lost(self):
        return inputs.Failed(_AWAY, lost=True, blameless=self._chance.random() < 0.3)

    def _received(self, outcome):
        """What becomes of the skill's last message on its way."""
        if isinstance(outcome, inputs.Failed):
            return outcome
        if self._chance.mishap("a lost result", 0.08):
            return self._lost()
        if self._chance.mishap("a refused result", 0.05):
            found = outcome.result.value
            return inputs.Failed(
                Failure(code="RESULT_INVALID", message="no", after_success=True, result=found)
            )
        return outcome

    def _deliver_reply(self):
        reply, commits = self.replies.pop(0)
        self._actor.commit_after(commits)
        if isinstance(reply, effects.Reply):
            self.skill.receive(reply.request_id, reply.failure, reply.tokens)
            return
        call = self._actor.run.steps[reply.call_id]
        rules.check_answer(self._life, self.skill, self.skill.unanswered[reply.request_id], call)
        try:
            finish(self._working.merge_call(call))
        except errors.FileConflict as error:
            self.skill.receive(reply.request_id, Failure.of(error))
        else:
            self.skill.finished_calls[call.id] = None
            self.skill.receive(reply.request_id, None)

    def _clean_up(self):
        """Returns what the skill still returned, and whether it has cleaned up in time."""
        while self._chance.mishap("a slow clean-up", 0.28):
            yield
        if self.skill.unsettled and self._chance.random() < 0.5:
            self._actor.feed(self.skill.unsettled)
        if self.skill.needs_no_more_answers and self._chance.mishap("a late result", 0.25):
            return Payload.of(self.skill.have_effect()), True
        return None, not self._chance.mishap("an endless clean-up", 0.1)
