"""What has really happened in a history, kept apart from what the core believes."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.step import UNDOABLE, Kind
from crewline.protocol.states import State
from simulation.invariants import require
from simulation.wait_rules import Waits


@dataclass
class Event:
    """As the fault suite's checker reads it. A retry may make a step other work, so `step_id` is its key."""

    sequence: int
    type: str
    step_id: str
    time: datetime
    data: dict


@dataclass
class Answer:
    command: inputs.Answer
    key: str
    question: str
    is_the_workflows: bool
    sequence: int


@dataclass
class Effect:
    """That of a step or an item, or of its fallback."""

    owner: str
    """The id of that step or item."""
    skill: str
    is_known: bool = False
    """The core has been told of it, and no crash has taken that back."""
    is_sent_again: bool = False
    """The agent has had the same request since."""


class Ledger:
    def __init__(self, life):
        self.events = []
        self.answers = []
        self.corrected_at = {}
        """For each value that a retry has brought, the run's last sequence number then."""
        self.retries = self.faults = 0
        self.is_cancelled = False
        self.is_called_off = False
        """Its parent has told it to cancel or to undo."""
        self.has_completed = False
        self.kept_for_good = ()
        """The steps that had completed when the run did. A retry never undoes them."""
        self.inherited = {}
        """In a fork, the results that it has from the original, by step."""
        self.outputs = []
        """One for each time that it has completed."""
        self.values = defaultdict(list)
        """Those that people have answered, by step."""
        self.waits = Waits(life)
        self.causes = set()
        """The codes of all that has gone wrong."""
        self.unclean = []
        """The steps that were still at work when their attempts ended, in this round."""
        self.requests = []
        self.parameters = {}
        """Those of the first request with each idempotency key."""
        self.results = defaultdict(list)
        """By idempotency key."""
        self.effects = {}
        """Those that are not undone, by idempotency key."""
        self.tokens_spent = 0
        self._passed = defaultdict(set)
        self._uncommitted = []
        self._asked, self._last_keys = {}, {}
        self._life = life

    # What the core has been told, or has said. It counts once it is committed.

    def note_input(self, run, given, refusal, events):
        self.waits.after_input(run, given, refusal, events)
        time = datetime.fromtimestamp(self._life.now, UTC) if events else None
        for event in events:
            self._life.note(event)
            key = run.steps[event.step_id].idempotency_key(run.record.id) if event.step_id else ""
            data = json.loads(event.data)
            self._later(self.events.append, Event(event.sequence, event.type, key, time, data))
            if event.type == "run_state" and event.message == "retried":
                self._later(self._note_new_try)
            elif (
                event.type == "run_state"
                and data["state"] == State.PENDING
                and isinstance(given, inputs.FromParent)
            ):
                self._later(self.unclean.clear)
            elif event.type in ("approval_requested", "question_asked"):
                self._asked[data["id"]] = (key, run.steps[event.step_id].wait)
        if not refusal:
            self._note_accepted(given, events)

    def _note_accepted(self, given, events):
        match given:
            case inputs.Answer():
                self._note_answer(given, events[0])
            case inputs.Retry():
                self._later(self._note_retry, given, events[0].sequence)
            case inputs.AnswerValue():
                self.values[given.step_id].append(given.value.value)
            case inputs.FromParent(order=order) if order.goal != "run":
                self.is_called_off = True
            case inputs.FromChild(report=report) if report.ended_as is State.CANCELLED:
                self.causes.add("CHILD_CANCELLED")
            case inputs.Done(value=inputs.ChildEnd(error=error)) if error:
                self.causes.add(error.code)
            case inputs.Undo():
                self._later(self.unclean.clear)
            case inputs.Cancel():
                self._later(setattr, self, "is_cancelled", True)
            case inputs.Done(failure=failure) if failure:
                self.causes.add(failure.code)
            case inputs.Fault():
                self.causes.add(given.failure.code)
                self._later(setattr, self, "faults", self.faults + 1)
            case inputs.Ended():
                self._note_end(self._last_keys.get(given.step_id), given)

    def commit(self):
        self.waits.commit()
        for function, arguments in self._uncommitted:
            function(*arguments)
        self._uncommitted.clear()

    def crash(self):
        self.waits.crash()
        self._uncommitted.clear()

    def _later(self, function, *arguments):
        self._uncommitted.append((function, arguments))

    def _note_answer(self, command, event):
        answered = json.loads(event.data)["id"]
        require(answered == command.approval_id, "each asking has its answer", "an old answer was taken")
        key, wait = self._asked[answered]
        if not command.approved:
            self.causes.add("APPROVAL_REJECTED")
        # The approvals that `needs_approval` demands have values too, but are marked `once`.
        is_the_workflows = bool(getattr(wait, "values", "")) and not wait.once
        self._later(
            self.answers.append, Answer(command, key, wait.question, is_the_workflows, event.sequence)
        )

    def _note_new_try(self):
        self.retries += 1
        self.is_cancelled = False
        self.unclean.clear()
        self.effects = {key: x for key, x in self.effects.items() if x.owner not in self.kept_for_good}
        self.kept_for_good = ()

    def _note_retry(self, retry, sequence):
        for values in (retry.plan.inputs, *retry.corrections.values()):
            if values["to"].startswith("bob"):
                self.corrected_at.setdefault(values["to"], sequence)

    def _note_end(self, key, ended):
        outcome = ended.outcome
        if isinstance(outcome, inputs.Failed | inputs.AgentAway):
            self.causes.add(outcome.failure.code)
        is_refused = isinstance(outcome, inputs.Failed) and outcome.failure.after_success
        has_result = ended.late_result or is_refused or isinstance(outcome, inputs.Succeeded)
        if has_result and (effect := self.effects.get(key)):
            self._later(setattr, effect, "is_known", True)
        if not ended.cleaned_up:
            self._later(self.unclean.append, ended.step_id)

    # What the agents have done, which no crash takes back.

    def note_request(self, step, skill):
        self.requests.append(
            {"label": "begin", "step": skill.key, "attempt": skill.attempt, "time": self._life.now}
        )
        self._last_keys[step.id] = skill.key
        if effect := self.effects.get(skill.key):
            effect.is_sent_again = True

    def note_effect(self, step, key, parameters, result):
        self.results[key].append(result)
        if step.kind is Kind.UNDO:
            self.effects.pop(parameters["of"], None)
        elif step.kind in UNDOABLE:
            owner = step.parent_id if step.kind is Kind.FALLBACK else step.id
            self.effects.setdefault(key, Effect(owner, step.skill)).is_sent_again = False

    def note_tokens(self, tokens):
        self.tokens_spent += tokens
        root = self._life.world.root
        is_within = root.tokens_spent() <= root.run.record.token_budget
        require(is_within, "the budget holds", f"{root.tokens_spent()} tokens have been spent")

    def note_passed_wait(self, key, subject, line, made):
        """`line` tells one wait from another with the same subject, of which the core has `made` so many."""
        lines = self._passed[key, subject]
        lines.add(line)
        require(len(lines) <= made, "each asking has its answer", f"{key} has skipped a wait")

    def note_passed_question(self, key, question, line):
        """`line` tells one asking from another in the same words."""
        askings = self._passed[key, question]
        askings.add(line)
        given = sum((x.key, x.question, x.command.approved) == (key, question, True) for x in self.answers)
        text = f"{key} has passed {len(askings)} askings of {question!r} with {given} answers"
        require(len(askings) <= given, "each asking has its answer", text)
