"""What the simulated skills do. Each step has a random script, which every attempt follows from its first line."""

import hashlib
import json
from dataclasses import dataclass

from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.step import Kind
from crewline.protocol.snapshots import Entry
from crewline.protocol.states import EventType
from simulation.invariants import require
from simulation.store import Snapshots, finish
from simulation.workflows import LARGE, MAX_DEPTH, name_at, random_wait

WAITING = object()
"""Yielded by a skill that can do nothing before a reply comes."""


@dataclass(frozen=True)
class Script:
    actions: list
    """Each is the name of a method of `Skill`, and its arguments."""
    skips: bool
    """It goes on from its checkpoint, as against doing everything again."""
    context_keys: tuple
    padding: str
    sends_idle: bool


def random_script(chance, step, depth):
    actions = []
    for _ in range(chance.choice([0, 1, 2, 4])):
        if chance.feature("questions", 0.15):
            once = chance.random() < 0.2
            actions.append(
                ("ask", "Begin?" if once else chance.choice(["Refund?", "Refund?", "Delete?"]), once)
            )
        if chance.feature("checkpoints", 0.2):
            actions.append(("checkpoint", chance.choice(["", "", "", "crewline.model"])))
        if step.id.count("/") < 2 and chance.feature("nested calls", 0.15 / (1 + 2 * step.id.count("/"))):
            actions.append(("call", chance.choice([1, 1, 2]), chance.random() < 0.5))
        if chance.feature("waits in skills", 0.12):
            subjects = [_random_wait(chance, depth) for _ in range(chance.choice([1, 1, 2]))]
            actions.append(("wait", subjects, chance.random() < 0.5))
        if chance.feature("tokens", 0.15):
            actions.append(("spend", chance.choice([4, 9]), chance.random() < 0.6))
        if chance.feature("partial results", 0.1):
            actions.append(("send_partial",))
    once_only = [
        ("files", 0.3, ("write_own_file",)),
        ("a shared file", 0.2, ("write", "shared")),
        ("gaps", 0.1, ("report_gap",)),
        ("context", 0.25, ("set_context", "last") if step.kind is Kind.CALL else ("count",)),
    ]
    for name, rate, action in once_only:
        if chance.feature(name, rate):
            actions.insert(chance.randint(0, len(actions)), action)
    keys = ("count",) if ("count",) in actions else chance.choice([(), ("user",)])
    padding = LARGE if chance.feature("large results", 0.25) else ""
    return Script(actions, chance.random() < 0.5, keys, padding, chance.random() < 0.7)


def _random_wait(chance, depth):
    """The action and the parameters of a wait."""
    if depth < MAX_DEPTH and chance.feature("children of skills", 0.1):
        return "workflow", {"to": "eve"}
    parameters = random_wait(chance)
    return {"sleep": "sleep", "wait_for": "signal", "ask": "question"}[next(iter(parameters))], parameters


def file_of(run_id, step_id):
    return f"{run_id}/{step_id}".replace("/", ">")


class _Refused(Exception):
    pass


class Skill:
    """One attempt at its agent. It knows only what the real request would hold."""

    def __init__(self, life, run, step, script, working):
        value = life.store.value
        self.key = step.idempotency_key(run.record.id)
        self.attempt = step.attempts
        self.parameters = value(step.parameters)
        self.unanswered = {}
        self.unsettled = None
        self.finished_calls = dict.fromkeys(step.saved.finished_calls)
        self._life, self._step, self._script, self._working = life, step, script, working
        self._context = run.plan.context | {key: value(x) for key, x in run.context_updates().items()}
        saved = value(step.saved.states.get("")) if script.skips else None
        self._line = saved["line"] + 1 if saved else 0
        self._failures, self._gaps, self._updates = {}, [], {}
        self._requests = 0
        self._idle_on = None
        """None until it has promised to say when it is idle."""
        self.places = {}
        """Where each of its waits stands in its script, by request id."""

    @property
    def needs_no_more_answers(self):
        return all(action[0] not in ("ask", "wait") for action in self._script.actions[self._line :])

    def run(self):
        """Yields its messages, and returns its outcome."""
        try:
            for name, *arguments in self._script.actions[self._line :]:
                yield from getattr(self, name)(*arguments) or ()
                self._line += 1
        except _Refused as error:
            return inputs.Failed(
                error.args[0], kept_snapshot=self._life.chance.choice(["", self._snapshot()])
            )
        result = Payload.of(self.have_effect())
        return inputs.Succeeded(
            result, self._snapshot(), list(self.finished_calls), self._gaps, self._updates
        )

    def receive(self, request_id, failure, granted=0):
        self._granted = granted
        del self.unanswered[request_id]
        self._failures[request_id] = failure

    def have_effect(self):
        result = {"key": self.key, "parameters": digest_of(self.parameters), "padding": self._script.padding}
        if self._step.kind is Kind.RECOVER:
            result["action"] = self._life.chance.choice(["retry", "retry", "roll_back", "nonsense"])
        self._life.note(f"{self.key} has its effect")
        self._life.ledger.note_effect(self._step, self.key, self.parameters, result)
        return result

    # The actions of a script.

    def ask(self, question, once):
        yield from self._request(inputs.Asked, question, "", once)
        self._life.ledger.note_passed_question(self.key, question, None if once else self._line)

    def checkpoint(self, name):
        state = Payload.of({"line": self._line, "padding": self._script.padding})
        # A library's checkpoint holds no files, and lets the skill skip nothing.
        snapshot = None if name else self._snapshot()
        calls = (list(self._working.merged_calls), list(self.finished_calls))
        reported = (list(self._gaps), dict(self._updates))
        yield from self._request(inputs.Checkpointed, name, state, not name, snapshot, *calls, *reported)

    def call(self, count, has_keys):
        calls = []
        for number in range(count):
            parameters = {"line": self._line, "to": self.parameters["to"], "padding": self._script.padding}
            key = f"{self._line}.{number}" if has_keys else ""
            given = ("agent/call", Payload.of(parameters), digest_of(parameters), self._snapshot(), key)
            calls.append(self._new_request(inputs.Called, *given))
            yield calls[-1]
        if self._life.chance.mishap("an abandoned call", 0.2):
            yield inputs.CallAbandoned(self._step.id, calls.pop().request_id)
            # A call with a key can be made again while it is being cancelled, and be given up again.
            while has_keys and self._life.chance.random() < 0.5:
                calls.append(self._new_request(inputs.Called, *given))
                yield calls[-1]
                if self._life.chance.random() < 0.6:
                    break
                yield inputs.CallAbandoned(self._step.id, calls.pop().request_id)
        if self._life.chance.mishap("work beside a call", 0.15):
            yield from self.spend(4, is_reservation=True)
        for request in calls:
            yield from self._reply_to(request)

    def wait(self, subjects, goes_on_after_a_failure):
        requests = []
        for number, (action, parameters) in enumerate(subjects):
            subject = digest_of([action, parameters.get("wait_for")])
            workflow = name_at(self._life.depth + 1) if action == "workflow" else ""
            request = self._new_request(
                inputs.Called,
                *("", Payload.of(parameters), subject, self._snapshot()),
                action=action,
                workflow=workflow,
                timeout=parameters.get("timeout"),
                sends_idle=self._script.sends_idle,
            )
            self.places[request.request_id] = (self._line, number)
            requests.append(request)
            yield request
        if self._script.sends_idle:
            self._idle_on = frozenset()
        for request in requests:
            try:
                yield from self._reply_to(request)
            except _Refused:
                if not goes_on_after_a_failure:
                    raise

    def spend(self, tokens, is_reservation):
        # The larger reservations are like a model's requests: they take what is left, and are seen through.
        terms = (tokens - 4, True) if is_reservation and tokens > 4 else (0, False)
        request = yield from self._request(inputs.TokensAsked, tokens, is_reservation, *terms)
        require(
            tokens - terms[0] <= self._granted <= tokens, "the budget holds", f"{self._granted} were granted"
        )
        tokens = self._granted
        self._life.ledger.note_tokens(tokens - 3 if is_reservation else tokens)
        if is_reservation:
            self.unsettled = inputs.TokensSettled(self._step.id, request.request_id, tokens - 4, 1)
            yield inputs.Logged(self._step.id, [("the model is answering", {"level": "info"})])
            usage, self.unsettled = self.unsettled, None
            yield usage

    def send_partial(self):
        data = {"partial_result": self._line}
        yield inputs.Reported(self._step.id, EventType.SKILL_PROGRESS, "", data, 50)

    def write(self, path):
        self._working.files = {**self._working.files, path: Entry(self.key)}

    def write_own_file(self):
        self.write(file_of(self._life.id, self._step.id))

    def report_gap(self):
        self._gaps.append(f"{self.key} left something out")

    def set_context(self, key):
        self._updates[key] = Payload.of(self.key + self._script.padding)

    def count(self):
        self._updates["count"] = Payload.of(self._context["count"] + 1)

    def _snapshot(self):
        return finish(Snapshots().save(self._working.files))

    def _new_request(self, kind, *arguments, **more):
        self._requests += 1
        request = kind(self._step.id, f"request-{self._requests}", *arguments, **more)
        self.unanswered[request.request_id] = request
        return request

    def _request(self, kind, *arguments):
        request = self._new_request(kind, *arguments)
        yield request
        yield from self._reply_to(request)
        return request

    def _reply_to(self, request):
        while request.request_id in self.unanswered:
            if self._idle_on in (None, self.unanswered.keys()):
                yield WAITING
            else:
                self._idle_on = frozenset(self.unanswered)
                yield inputs.Idle(self._step.id, self._idle_on)
        if failure := self._failures[request.request_id]:
            raise _Refused(failure)


def digest_of(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
