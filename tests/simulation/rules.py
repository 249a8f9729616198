"""What a run promises to the world outside, checked against the ledger."""

import json
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

from crewline.evaluation import expressions
from crewline.orchestrator.core.step import PLANNED, Kind, Phase
from crewline.protocol.states import TRANSITIONS, State
from faults import checker
from simulation import wait_rules
from simulation.invariants import require
from simulation.skills import file_of
from simulation.store import files_in

_SHARED_RULES = ("nothing runs again", "attempts on record", "whole histories")
_UNITS = (Kind.SKILL, Kind.ITEM)


def check_request(life, actor, step, skill):
    """A request is about to reach its agent."""
    run, ledger = actor.run, life.ledger
    first = ledger.parameters.setdefault(skill.key, skill.parameters)
    require(first == skill.parameters, "one key a step", f"{skill.key} has had other parameters")
    _check_nothing_overlaps(actor, step)
    wait_rules.check_place(life)
    if step.kind is Kind.UNDO:
        _check_undo(ledger, run, step, skill.parameters["of"])
    elif step.kind in (*_UNITS, Kind.FALLBACK):
        _check_approved(ledger, run, run.unit_of(step), skill.parameters["to"])
    if step.kind in _UNITS:
        for name in run.node(step).needs:
            need = run.steps[name]
            has_passed = need.phase is Phase.COMPLETED or (need.ended and run.node(need).optional)
            require(has_passed, "needs come first", f"{step.id} began before {name} had passed")
            is_current = skill.parameters["needs"][name] == _result(life, need)
            require(is_current, "own results", f"{step.id} got another result than {name} has")


def check_answer(life, skill, request, call):
    """A caller is about to get the result of a nested call or a wait."""
    if request.action != "skill":
        require(call.action == request.action, "own results", f"{call.id} is another kind of wait")
        made = sum(request.digest in x.call_key for x in life.run.children(life.run.steps[call.parent_id]))
        life.ledger.note_passed_wait(skill.key, request.digest, skill.places[request.request_id], made)
        return
    result = life.store.value(call.result)
    require(result["parameters"] == request.digest, "own results", f"{call.id} had other parameters")


def check_end(life, run):
    """The run's end is stored."""
    ledger, record, spent = life.ledger, run.record, life.tokens_spent()
    require(record.tokens_used >= spent, "tokens are counted", f"{spent} were spent")
    ledger.waits.check_end(record)
    wait_rules.check_children(life, run)
    _check_ending(ledger, record)
    require(life.store.read_plan() == run.plan, "memory is stored", "the plan differs")
    for step_id in ledger.unclean:
        is_told = any(gap.startswith(f"{step_id} was still at work") for gap in record.gaps)
        require(is_told, "clean-up comes first", f"no gap says that {step_id} was still at work")
    for step in run.steps.values():
        if step.phase is Phase.COMPLETED and step.result and step.kind is not Kind.FOR_EACH:
            _check_result(life, run, step)
    ledger.kept_for_good = ()
    if record.state is State.COMPLETED:
        ledger.has_completed = True
        ledger.kept_for_good = [x.id for x in run.steps.values() if x.phase is Phase.COMPLETED]
        ledger.outputs.append(json.loads(life.store.documents["result"]))
        _check_output(life, run)
        _check_files_and_context(life, run)
    else:
        require(record.snapshot == record.first_snapshot, "files", "they were not rolled back")
        # A fault in the orchestrator can still fail a run that has saved its context.
        may_have_saved = ledger.faults or ledger.has_completed
        require(may_have_saved or not life.session.context, "context", "a run that did not complete saved it")
        _check_all_is_undone(ledger, run)


def check_history(life):
    ledger, record = life.ledger, life.store.read_record()
    require(not life.line.is_joined, "limits hold", "it has ended, and keeps its place")
    observed = SimpleNamespace(
        script=SimpleNamespace(name=""), run_ids=[], histories=[ledger.events], followed=True, final=record
    )
    case = checker.Case(observed, ledger.requests, freezes=[])
    for name in _SHARED_RULES:
        for text in checker.RULES[name](case):
            require(False, name, text)
    for before, after in pairwise(State(x.data["state"]) for x in case.of_type("run_state")):
        require(after in TRANSITIONS[before], "whole histories", f"the run went from {before} to {after}")
    partials = (x for x in case.of_type("skill_progress") if not x.data.get("replaces"))
    for (key, _), count in Counter((x.step_id, x.data["partial_result"]) for x in partials).items():
        require(count == 1, "partial results come once", f"{key} sent one {count} times")


def _result(life, step):
    return life.store.value(step.result) if step.phase is Phase.COMPLETED else None


def _check_result(life, run, step):
    source = run.steps[f"{step.id}:fallback"] if step.fell_back else step
    if step.id in life.ledger.inherited and not step.generation:
        possible = [life.ledger.inherited[step.id]]
    elif step.kind is Kind.REPEAT:
        possible = [_result(life, run.steps[f"{step.id}[{step.item_count - 1}]"])]
    elif source.action == "skill":
        possible = life.ledger.results[source.idempotency_key(life.id)]
    elif source.action == "workflow":
        possible = life.world.lives[step.child.run_id].ledger.outputs
    elif source.action == "signal":
        return  # It was checked as it was delivered.
    else:
        possible = life.ledger.values[step.id] if source.action == "question" else [None]
    require(_result(life, step) in possible, "own results", f"{step.id} never gave its result")


def _check_ending(ledger, record):
    rule = "ends as it should"
    is_cancelled = record.state is State.CANCELLED
    is_right = is_cancelled == ledger.is_cancelled or (is_cancelled and ledger.is_called_off)
    require(is_right, rule, f"it is {record.state}")
    if record.state is State.FAILED:
        # The core finds these by itself, and turns many hand-backs into the last.
        own = ("CONTEXT_CONFLICT", "LIMIT_EXCEEDED", "WAIT_TIMEOUT", "REPEAT_EXHAUSTED", "AGENT_UNAVAILABLE")
        causes = {*own, *ledger.causes}
        require(record.error.code in causes - {"AGENT_DRAINING"}, rule, f"it failed with {record.error.code}")


def _check_nothing_overlaps(actor, step):
    run = actor.run
    unit = run.unit_of(step)
    for other in (x.step for x in actor.attempts.values() if x.skill):
        if step.kind is Kind.CALL:
            overlaps = step in run.ancestors(other)
        else:
            planned = [other, *run.ancestors(other)][-1]
            overlaps = (
                step.kind is Kind.UNDO or run.unit_of(other) is unit or planned.id in run.node(step).needs
            )
        require(not overlaps, "clean-up comes first", f"{step.id} began while {other.id} was at work")


def _check_approved(ledger, run, unit, to):
    """The step's own question, and those of the steps before it, were agreed to since `to` was corrected."""
    corrected_at = ledger.corrected_at.get(to, 0)
    agreed = {
        x.command.step_id: x.sequence for x in ledger.answers if x.is_the_workflows and x.command.approved
    }
    node = run.node(unit)
    # A gate that nobody has answered in time may have a fallback.
    if node.approval and node.action != "approval":
        asker = unit.id if expressions.uses_item(node.approval) else unit.parent_id or unit.id
        require(asker in agreed, "approval first", f"{unit.id} went ahead with no approval")
        require(agreed[asker] > corrected_at, "approved values", f"nobody agreed to {to} for {unit.id}")
    waiting = list(node.needs) if corrected_at else []
    while waiting:
        gate = run.steps[waiting.pop()]
        waiting += gate.needs
        if gate.id in agreed and gate.phase is Phase.COMPLETED and not gate.skipped:
            last = max(agreed[gate.id], agreed.get(f"{gate.id}:approval", 0))
            require(last > corrected_at, "approved values", f"{gate.id} did not ask again for {to}")


def _undo_for(run, effect):
    node = run.node(run.steps[effect.owner])
    return (node.fallback.undo if effect.skill == "agent/fallback" else None) or node.undo


def _check_undo(ledger, run, undo, key):
    """`key` is that of the effect which the undo's parameters name."""
    rule, owner = "undone in reverse", run.steps[undo.parent_id]
    require(run.record.ending in (State.FAILED, State.CANCELLED), rule, "the run is not failing")
    is_for_a_child = owner.action == "workflow" and key is None
    require(ledger.results[key] or is_for_a_child, rule, f"{undo.id} is for {key}, which has had no effect")
    if effect := ledger.effects.get(key):
        is_its_own = effect.owner == owner.id and _undo_for(run, effect).skill == undo.skill
        require(is_its_own, rule, f"{undo.id} is not the undo of {key}")
    completed = {x.step_id: x.sequence for x in ledger.events if x.type == "skill_completed"}
    own = completed.get(owner.idempotency_key(run.record.id))
    for effect in ledger.effects.values() if own else ():
        step, later = run.steps[effect.owner], run.steps.get(f"{effect.owner}:undo")
        is_later = completed.get(step.idempotency_key(run.record.id), 0) > own and not step.skipped
        if is_later and run.node(step).undo:
            require(later and later.ended, rule, f"{owner.id} is undone before {step.id}")


def _check_all_is_undone(ledger, run):
    """An undo that failed, and so is owed, is a gap too."""
    for key, effect in ledger.effects.items():
        # A skill whose result was lost is asked again, and what it then says counts.
        is_owed = effect.is_known or not (effect.is_sent_again or ledger.faults)
        if is_owed and _undo_for(run, effect):
            names = (f"{effect.owner} ", f"{effect.owner}:fallback ")
            is_told = any(gap.startswith(names) and "not undone" in gap for gap in run.record.gaps)
            require(is_told, "every effect is undone", f"that of {key} stands, and no gap says so")


def _check_output(life, run):
    output = json.loads(life.store.documents["result"])
    for step in (x for x in run.steps.values() if x.kind in PLANNED):
        expected = _result(life, step)
        if step.kind is Kind.FOR_EACH and expected is not None:
            expected = [_result(life, run.steps[f"{step.id}[{at}]"]) for at in range(step.item_count)]
        require(output[step.id] == expected, "own results", f"the output has another result for {step.id}")


def _check_files_and_context(life, run):
    files, counted = files_in(run.record.snapshot), 0
    for step in (x for x in run.steps.values() if x.id in life.scripts):
        actions, family = life.scripts[step.id].actions, [step, *run.ancestors(step)]
        has_completed = all(x.phase is Phase.COMPLETED and not x.skipped for x in family)
        if step.kind in (*_UNITS, Kind.FALLBACK):
            counts = has_completed and run.unit_of(step).fell_back == (step.kind is Kind.FALLBACK)
            has_file = counts and ("write_own_file",) in actions
            require(
                has_file == (file_of(life.id, step.id) in files),
                "files",
                f"that of {step.id} is wrongly there or not",
            )
            counted += counts and ("count",) in actions
        elif not has_completed and step.kind is Kind.CALL:
            require(file_of(life.id, step.id) not in files, "files", f"that of {step.id} has landed")
    if "count" in life.session.context and not life.ledger.retries:
        require(life.session.context["count"] >= counted, "context", "an update was lost")
