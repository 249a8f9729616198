"""The rules that a record must keep. Times compare because every process is on one machine."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from faults import wait_rules


class Violation(NamedTuple):
    rule: str
    where: str
    text: str


def check(record):
    found = [Violation("no surprise", "", text) for text in record.surprises]
    cases = _cases(record)
    cut_short = {run_id for x in record.requests for run_id in wait_rules.children_cut_short(x)}
    for case in (x for x in cases if cut_short.isdisjoint(x.observed.run_ids)):
        found += [Violation(name, case.name, text) for name, rule in RULES.items() for text in rule(case)]
    for name, holders in wait_rules.exceeded_limits(cases):
        found.append(Violation("within the limit", name, f"it began while {holders} had every place"))
    owners = Counter(run_id for case in cases for run_id in set(case.observed.run_ids))
    for run_id in sorted({*owners, *record.stored_runs, *(x["run"] for x in record.effects)}):
        if owners[run_id] != 1:
            found.append(Violation("one run a request", run_id, f"it was given to {owners[run_id]} requests"))
    keys = Counter(key for key, *_ in {(x["key"], x["run"], x["step"]) for x in record.effects})
    return found + [Violation("one key a step", x, "steps share it") for x, n in keys.items() if n > 1]


def count_stragglers(record):
    return sum(case.is_straggler(x) for case in _cases(record) for x in case.late_beginnings())


def _cases(record):
    effects = defaultdict(list)
    for effect in record.effects:
        effects[effect["run"]].append(effect)
    freezes = [x for x in record.faults if "freeze" in x.kind]
    runs = [x for request in record.requests for x in _with_endings(request)]
    return [Case(x, effects[x.run_ids[0]] if x.run_ids else [], freezes) for x in runs]


def _with_endings(request):
    """A run and its children. A cancel that won its race decides its end, and its end decides theirs."""
    cancelled = {"ending": ("CANCELLED", None)}
    if any(request.script.races[x].command == "cancel" for x in request.accepted_at):
        request = replace(request, script=replace(request.script, **cancelled))
    yield request
    is_undone = request.script.ending[0] != "COMPLETED"
    for child in request.children:
        yield replace(child, script=replace(child.script, **cancelled)) if is_undone else child


class Case:
    """One request's share of the record."""

    def __init__(self, observed, effects, freezes):
        self.observed, self.script, self.final = observed, observed.script, observed.final
        self.name = " ".join([self.script.name, *observed.run_ids[:1]])
        self.effects = effects
        self.events = max(observed.histories, key=len, default=[])
        self.completions = {x.step_id: x for x in reversed(self.of_type("skill_completed"))}
        self.ended = self.final is not None and self.final.state.ended
        self._freezes = freezes

    def of_type(self, kind):
        return [event for event in self.events if event.type == kind]

    def noted(self, label, step_id=None):
        return [x for x in self.effects if x["label"] == label and step_id in (None, x["step"])]

    def late_beginnings(self):
        done = {step_id: event.time.timestamp() for step_id, event in self.completions.items()}
        return [x for x in self.noted("begin") if x["time"] > done.get(x["step"], x["time"])]

    def is_straggler(self, effect):
        """An earlier attempt, on record before the completion, that a frozen process held up on its way."""
        completion = self.completions[effect["step"]]
        sent = [
            x.time.timestamp()
            for x in self.of_type("skill_started")
            if (x.step_id, x.data["attempt"]) == (effect["step"], effect["attempt"])
        ]
        return effect["attempt"] < completion.data["attempt"] and any(
            at <= freeze.ended <= effect["time"] for at in sent for freeze in self._freezes
        )


def _none_lost_or_stuck(case):
    if not case.observed.run_ids:
        yield "it was never accepted"
    elif case.final is None:
        yield "it was accepted, and cannot be found"
    elif not case.ended:
        yield "; ".join([f"it is still {case.final.state}", *case.observed.refusals])
    elif not case.observed.followed:
        yield "it ended, and its clients were left waiting"


def _one_run(case):
    if len(set(case.observed.run_ids)) > 1:
        yield f"it started {case.observed.run_ids}"


def _ends_as_scripted(case):
    if not case.ended:
        return
    if (case.final.state, case.final.error and case.final.error.code) != case.script.ending:
        yield f"it ended {case.final.state} ({case.final.error!r}), not {case.script.ending}"
    for step_id in sorted(case.script.required - case.completions.keys()):
        yield f"{step_id} never completed"
    for step_id, event in case.completions.items():
        finished = [x["attempt"] for x in case.noted("end", step_id)]
        if step_id not in case.script.waits and event.data["attempt"] not in finished:
            yield f"{step_id} completed by an attempt that no agent finished"


def _nothing_runs_again(case):
    for step_id, count in Counter(x.step_id for x in case.of_type("skill_completed")).items():
        if count > 1:
            yield f"{step_id} completed {count} times"
    for effect in case.late_beginnings():
        if not case.is_straggler(effect):
            yield f"attempt {effect['attempt']} of {effect['step']} began after its completion"


def _attempts_on_record(case):
    begun = Counter((x["step"], x["attempt"]) for x in case.noted("begin"))
    recorded = Counter((x.step_id, x.data.get("attempt")) for x in case.of_type("skill_started"))
    for step_id, attempt in begun - recorded if case.observed.followed else ():
        yield f"attempt {attempt} of {step_id} began more often than its events say"


def _one_key(case):
    for step_id, count in Counter(x for x, _ in {(x["step"], x["key"]) for x in case.effects}).items():
        if count > 1:
            yield f"{step_id} had {count} idempotency keys"


def _own_results(case):
    if not case.ended:
        return
    stored = {x.id: x.result for x in case.final.steps if x.state == "COMPLETED"}
    for step_id in sorted(stored.keys() | case.completions.keys()):
        if step_id not in stored or stored[step_id] != case.script.results.get(step_id):
            yield f"{step_id} has the result {stored.get(step_id)!r}"


def _approval_first(case):
    granted = {x.step_id: x.time.timestamp() for x in case.of_type("approval_resolved") if x.data["approved"]}
    for step_id, label in case.script.guarded.items():
        allowed = max(x.get(step_id, float("inf")) for x in (granted, case.observed.approved_at))
        if any(x["time"] < allowed for x in case.noted(label, step_id)):
            yield f"{step_id} went ahead with no approval"
    for step_id in sorted(case.script.answers.keys() & case.script.waits & case.completions.keys()):
        if case.completions[step_id].time.timestamp() < case.observed.approved_at.get(step_id, float("inf")):
            yield f"{step_id} completed before it was answered"


def _undone_in_reverse(case):
    if not case.ended:
        return
    undone = {x["step"].removesuffix(":undo") for x in case.effects if x["step"].endswith(":undo")}
    owed = []
    if case.final.state != "COMPLETED":
        owed = sorted(
            case.script.undoable & case.completions.keys(), key=lambda x: -case.completions[x].sequence
        )
    for step_id in sorted(undone - set(owed)):
        # A skill that returned just as its run was cancelled is undone too.
        if case.final.state != "CANCELLED" or not case.noted("end", step_id):
            yield f"{step_id} was undone, which was not owed"
    finished = {x["step"] for x in case.noted("end")} & case.script.undoable
    for step_id in sorted(finished - set(owed)) if case.final.state == "FAILED" else ():
        yield f"{step_id} had its effect at the agent, and never completed so as to be undone"
    undos = [f"{step_id}:undo" for step_id in owed]
    if missing := [x for x in undos if x not in case.completions or not case.noted("begin", x)]:
        yield f"{', '.join(missing)} did not run"
        return
    for earlier, later in pairwise(undos):
        if min(x["time"] for x in case.noted("begin", later)) < case.completions[earlier].time.timestamp():
            yield f"{later} began before {earlier} had completed"


def _whole_histories(case):
    observed = case.observed
    for number, history in enumerate(observed.histories):
        last = case.final.last_sequence if case.ended and observed.followed else len(history)
        if (seen := [x.sequence for x in history]) != list(range(1, last + 1)):
            yield f"watcher {number} saw {seen}, not 1 to {last}"


def _watchers_agree(case):
    stored = case.observed.stored_history
    for number, history in enumerate(case.observed.histories if case.ended else ()):
        if history != stored[: len(history)]:
            yield f"watcher {number} saw other events than are stored"


RULES = {
    "none lost or stuck": _none_lost_or_stuck,
    "one run a request": _one_run,
    "ends as scripted": _ends_as_scripted,
    "nothing runs again": _nothing_runs_again,
    "attempts on record": _attempts_on_record,
    "one key a step": _one_key,
    "own results": _own_results,
    "approval first": _approval_first,
    "undone in reverse": _undone_in_reverse,
    "whole histories": _whole_histories,
    "watchers agree": _watchers_agree,
    **wait_rules.RULES,
}
