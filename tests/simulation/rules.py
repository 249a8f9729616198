"""What a run promises to the world outside, checked against the ledger."""

import json
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

from crewline.orchestrator.core.step import PLANNED, Kind, Phase
from crewline.orchestrator.workflow import expressions
from crewline.protocol.states import TRANSITIONS, State
from faults import checker
from simulation.invariants import require
from simulation.skills import file_of
from simulation.store import files_in

_SHARED_RULES = ("nothing runs again", "attempts on record", "whole histories")
_UNITS = (Kind.SKILL, Kind.ITEM)


def check_request(world, actor, step, skill):
    """A request is about to reach its agent."""
    run, ledger = actor.run, world.ledger
    first = ledger.parameters.setdefault(skill.key, skill.parameters)
    require(first == skill.parameters, "one key a step", f"{skill.key} has had other parameters")
    _check_nothing_overlaps(actor, step)
    if step.kind is Kind.UNDO:
        _check_undo(ledger, run, step, skill.parameters["of"])
    elif step.kind in (*_UNITS, Kind.FALLBACK):
        _check_approved(ledger, run, run.unit_of(step), skill.parameters["to"])
    if step.kind in _UNITS:
        for name in run.node(step).needs:
            need = run.steps[name]
            has_passed = need.phase is Phase.COMPLETED or (need.ended and run.node(need).optional)
            require(has_passed, "needs come first", f"{step.id} began before {name} had passed")
            is_current = skill.parameters["needs"][name] == _result(world, need)
            require(is_current, "own results", f"{step.id} got another result than {name} has")


def check_answer(world, request, call):
    """A caller is about to get the result of a nested call."""
    result = world.store.value(call.result)
    require(result["parameters"] == request.digest, "own results", f"{call.id} had other parameters")


def check_end(world, actor):
    """The run's end is stored."""
    run, ledger = actor.run, world.ledger
    record = run.record
    require(
        record.tokens_used >= ledger.tokens_spent, "tokens are counted", f"{ledger.tokens_spent} were spent"
    )
    _check_ending(ledger, record)
    require(world.store.read_plan() == run.plan, "memory is stored", "the plan differs")
    for step_id in ledger.unclean:
        is_told = any(gap.startswith(f"{step_id} was still at work") for gap in record.gaps)
        require(is_told, "clean-up comes first", f"no gap says that {step_id} was still at work")
    for step in run.steps.values():
        if step.phase is Phase.COMPLETED and step.result and step.kind is not Kind.FOR_EACH:
            source = run.steps[f"{step.id}:fallback"] if step.fell_back else step
            returned = ledger.results[source.idempotency_key(record.id)]
            require(_result(world, step) in returned, "own results", f"{step.id} never returned its result")
    if record.state is State.COMPLETED:
        _check_output(world, run)
        _check_files_and_context(world, run)
    else:
        require(record.snapshot == record.first_snapshot, "files", "they were not rolled back")
        # A fault in the orchestrator can still fail a run that has saved its context.
        require(ledger.faults or not world.session.context, "context", "a run that did not complete saved it")
        _check_all_is_undone(ledger, run)


def check_history(world):
    ledger, record = world.ledger, world.store.read_record()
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


def _result(world, step):
    return world.store.value(step.result) if step.phase is Phase.COMPLETED else None


def _check_ending(ledger, record):
    rule = "ends as it should"
    require((record.state is State.CANCELLED) == ledger.is_cancelled, rule, f"it is {record.state}")
    if record.state is State.FAILED:
        # The core finds the first two by itself, and turns many hand-backs into the third.
        causes = {"CONTEXT_CONFLICT", "LIMIT_EXCEEDED", "AGENT_UNAVAILABLE", *ledger.causes}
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
    if node.approval:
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
    require(ledger.results[key], rule, f"{undo.id} is for {key}, which has had no effect")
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


def _check_output(world, run):
    output = json.loads(world.store.documents["result"])
    for step in (x for x in run.steps.values() if x.kind in PLANNED):
        expected = _result(world, step)
        if step.kind is Kind.FOR_EACH and expected is not None:
            expected = [_result(world, run.steps[f"{step.id}[{at}]"]) for at in range(step.item_count)]
        require(output[step.id] == expected, "own results", f"the output has another result for {step.id}")


def _check_files_and_context(world, run):
    files, counted = files_in(run.record.snapshot), 0
    for step in (x for x in run.steps.values() if x.id in world.scripts):
        actions, family = world.scripts[step.id].actions, [step, *run.ancestors(step)]
        has_completed = all(x.phase is Phase.COMPLETED and not x.skipped for x in family)
        if step.kind in (*_UNITS, Kind.FALLBACK):
            counts = has_completed and run.unit_of(step).fell_back == (step.kind is Kind.FALLBACK)
            has_file = counts and ("write", file_of(step.id)) in actions
            require(
                has_file == (file_of(step.id) in files), "files", f"that of {step.id} is wrongly there or not"
            )
            counted += counts and ("count",) in actions
        elif not has_completed and step.kind is Kind.CALL:
            require(file_of(step.id) not in files, "files", f"that of {step.id} has landed")
    if "count" in world.session.context and not world.ledger.retries:
        require(world.session.context["count"] >= counted, "context", "an update was lost")
