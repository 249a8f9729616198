"""Faults to plant in the core. Each takes the place of one function, and names the rule that must catch it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from crewline.orchestrator.core import (
    approvals,
    attempts,
    calls,
    children,
    commands,
    corrections,
    ending,
    lifecycle,
    machine,
    merging,
    outcomes,
    places,
    reports,
    scheduler,
    signals,
    tokens,
    waiting,
)
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase
from crewline.protocol.states import State


class Planted(NamedTuple):
    rule: str
    owner: object
    name: str
    function: object
    """It gets the real function, and then that one's arguments."""

    def plant(self, monkeypatch):
        real = getattr(self.owner, self.name)
        faulty = partial(self.function, real)
        monkeypatch.setattr(self.owner, self.name, property(faulty) if isinstance(real, property) else faulty)


def _giving(value):
    return lambda *_, **__: value


def _forget_completions(load, run):
    for step in run.steps.values():
        if step.kind is Kind.SKILL and step.phase is Phase.COMPLETED and not run.record.ending:
            run.move(step, Phase.READY if step.parameters else Phase.NEW)
    load(run)


def _leave_unstored(checkpoint, run, step, *more):
    checkpoint(run, step, *more)
    del run.changes.steps[step.id]


def _start_quietly(start, run, *more):
    start(run, *more)
    if run.changes.events[-1].message == "attempt 2":
        run.changes.events.pop()
        run.record.last_sequence -= 1


def _skip_a_number(load, run):
    run.record.last_sequence += 1
    run.changed()
    load(run)


def _change_before_refusing(resume, run, given):
    run.record.token_budget += 1
    run.changed()
    resume(run, given)


def _give_reservations_back(close, run, step, attempt, total):
    run.record.tokens_used -= sum(attempt.reservations.values())
    close(run, step, attempt, total)


def _ignore_nested_calls(conclude, run, step, attempt, ended):
    if attempt.calls and attempt.stop is None:
        attempt.calls.unanswered.clear()
    conclude(run, step, attempt, ended)


def _reuse_answers(covering, run, step, attempt, question, once):
    return covering(run, step, attempt, question, once=True)


def _reverse_successes(cancel_the_rest, run):
    cancel_the_rest(run)
    for step in run.succeeded():
        run.update(step, succeeded_at=-step.succeeded_at)


def _mix_up_calls(_key, _run, caller, open_calls, _called):
    open_calls.repeats[""] += 1
    return f"{caller.generation}:{open_calls.repeats['']}"


def _deliver_newest(deliver, run, step, wait):
    if len(kept := run.signals.get(wait.name, ())) > 1:
        kept.reverse()
    return deliver(run, step, wait)


def _deliver_only_early(deliver, run, step, wait):
    return (wait.until is None or run.now < wait.until) and deliver(run, step, wait)


def _follow_early(follow, run, step):
    run.now += 1
    follow(run, step)
    run.now -= 1


def _hear_an_end(hear, run, given):
    report = replace(given.report, ended_as=State.CANCELLED) if run.record.ending else given.report
    hear(run, replace(given, report=report))


def _grant_to_children(fit, run, wanted):
    return wanted if run.open_children else fit(run, wanted)


FAULTS = {
    "a restart forgets completions": Planted("nothing runs again", machine, "_load", _forget_completions),
    "a restart skips an event's number": Planted("whole histories", machine, "_load", _skip_a_number),
    "a second attempt has no event": Planted("attempts on record", attempts, "start", _start_quietly),
    "a checkpoint is not stored": Planted("memory is stored", reports, "checkpoint", _leave_unstored),
    "a caller is never answered": Planted("none stuck or looping", calls, "answer", _giving(None)),
    "calls are matched by count alone": Planted("own results", calls, "_key", _mix_up_calls),
    "other parameters keep the key": Planted("one key a step", lifecycle, "renew", _giving(None)),
    "nobody is asked": Planted("approval first", approvals, "ask_before", _giving(True)),
    "one answer covers all": Planted("each asking has its answer", approvals, "_covering", _reuse_answers),
    "a correction asks no gate again": Planted(
        "approved values", corrections.Changed, "_ask_again", _giving(None)
    ),
    "undos go forwards": Planted("undone in reverse", ending, "_cancel_the_rest", _reverse_successes),
    "a refused result is forgotten": Planted(
        "every effect is undone", outcomes, "note_any_effect", _giving(None)
    ),
    "a step does not wait for its calls": Planted(
        "clean-up comes first", attempts, "_conclude_once_quiet", _ignore_nested_calls
    ),
    "a refused resume changes the budget": Planted(
        "a refusal changes nothing", commands, "resume", _change_before_refusing
    ),
    "an attempt is not counted as work": Planted(
        "concurrency", scheduler, "_is_working", lambda real, run, unit: real(run, unit) and not unit.index
    ),
    "open reservations are given back": Planted(
        "tokens are counted", tokens, "close", _give_reservations_back
    ),
    "context updates never clash": Planted("context", merging, "check_context", _giving(None)),
    "a step's files are dropped": Planted("files", merging, "changes_of", _giving([])),
    "the newest signal goes first": Planted(
        "signals come once, in order", signals, "deliver", _deliver_newest
    ),
    "unread signals are no gap": Planted("signals come once, in order", signals, "unread", _giving([])),
    "a time-out beats a signal": Planted("what is in time wins", signals, "deliver", _deliver_only_early),
    "a wait ends a second early": Planted("no timer is early", waiting, "follow", _follow_early),
    "a waiting skill is not stopped": Planted(
        "a wait holds no attempt",
        attempts,
        "_must_be_suspended",
        lambda real, *x: x[2].must_wait and real(*x),
    ),
    "a parent lets go of its child": Planted("no child outlives its parent", children, "hear", _hear_an_end),
    "a child gets any tokens": Planted("the budget holds", tokens, "fit", _grant_to_children),
    "a limit holds nothing back": Planted("limits hold", places, "may_start", _giving(True)),
    "a parked run has no wake-up": Planted("none stuck or looping", RunState, "needs_waking", _giving(False)),
}
