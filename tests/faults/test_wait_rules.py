"""The rules for waits pass a sound record, and each catches a doctored one."""

from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from crewline.client import Event, State
from faults.checker import check
from faults.record import Observed, Race, Record, Script
from faults.wait_rules import RULES

RESULTS = {"one": 1, "two": 2, "race": 3, "amount": 7, "child": None, "doze": None, "last": "done"}
CHILD = Script("child", {}, ("COMPLETED", None), {}, frozenset(), frozenset(), {}, {})
SCRIPT = replace(
    CHILD,
    name="request",
    steps={"race": {"needs": [], "timeout": 5}, "last": {"needs": ["doze"]}},
    results=RESULTS,
    answers={"amount": "approve"},
    keys={"limit": {"key": "ada", "runs": 1}},
    waits=frozenset(RESULTS.keys() - {"last"}),
    sleeps={"doze": 6},
    signals=(("number", 1), ("number", 2)),
    listeners=("one", "two"),
    races={"race": Race("signal", 0, "late", 3), "doze": Race("cancel", 0)},
    child=CHILD,
    child_steps=("child",),
)
DONE = {"attempt": 1}
# When, which step, and either an event with its data or an agent's note.
STORY = [
    (1, "child", "skill_started", DONE),
    (2, "", "signal_received", {"name": "number"}),
    (3, "", "signal_received", {"name": "number"}),
    (4, "one", "skill_completed", DONE),
    (5, "two", "skill_completed", DONE),
    (10, "race", "skill_waiting", {}),
    (14, "", "signal_received", {"name": "late"}),
    (17, "race", "skill_completed", DONE),
    (19, "amount", "skill_completed", DONE),
    (20, "doze", "skill_waiting", {}),
    (26, "doze", "skill_completed", DONE),
    (27, "last", "skill_started", DONE),
    (28, "last", "begin", None),
    (29, "last", "end", None),
    (30, "last", "skill_completed", DONE),
    (40, "", "run_state", {}),
]


def observe(run_id, script, story, state):
    lines = [x for x in sorted(story, key=lambda line: line[0]) if x[3] is not None]
    events = [
        Event(number, what, run_id, step_id, datetime.fromtimestamp(at, UTC), "", data)
        for number, (at, step_id, what, data) in enumerate(lines, 1)
    ]
    done = [x.step_id for x in events if x.type == "skill_completed"]
    steps = [SimpleNamespace(id=x, state=State.COMPLETED, result=RESULTS[x]) for x in done]
    final = SimpleNamespace(state=State(state), error=None, steps=steps, last_sequence=len(events))
    return Observed(script, [run_id], [events], followed=True, final=final, stored_history=events)


def told(story=STORY, *, state="COMPLETED", child_end=(18, "COMPLETED"), cancelled_at=None):
    seen = observe("r", SCRIPT, story, state)
    seen.approved_at["amount"] = 18
    seen.accepted_at = {"race": 14} | ({"doze": cancelled_at} if cancelled_at else {})
    seen.children.append(observe("c", CHILD, [(child_end[0], "", "run_state", {})], child_end[1]))
    note = {"run": "r", "attempt": 1, "key": "key"}
    effects = [note | {"step": x, "label": what, "time": at} for at, x, what, data in story if data is None]
    return Record([seen], effects, ["r", "c"])


def moved(times, story=STORY):
    return [(times.get(at, at), *rest) for at, *rest in story]


def without(*times):
    return [line for line in STORY if line[0] not in times]


def with_a_second_run(began, key="ada"):
    script = replace(CHILD, name="second", keys={"limit": {"key": key, "runs": 1}})
    story = [(began, "child", "skill_started", DONE), (50, "", "run_state", {})]
    record = told()
    record.requests.append(observe("s", script, story, "COMPLETED"))
    return record


def with_signals_swapped():
    record = told()
    one, two, *_ = record.requests[0].final.steps
    one.result, two.result = two.result, one.result
    return record


def with_no_child():
    record = replace(told(), stored_runs=["r"])
    record.requests[0].children.clear()
    return record


TIMED_OUT = [*without(17), (17, "race", "skill_failed", {})]
CANCELLED = {"state": "CANCELLED", "child_end": (35, "CANCELLED")}
SOUND = {
    "the signal wins, and the cancel is refused": told(),
    "the time-out wins": told(moved({14: 16}, TIMED_OUT)),
    "the cancel wins": told(without(*range(26, 31)), cancelled_at=25, **CANCELLED),
    "the wake-up comes just before the cancel": told(without(29, 30), cancelled_at=28, **CANCELLED),
    "a run starts once its place is free": with_a_second_run(41),
    "a run with another key starts at once": with_a_second_run(2, "bob"),
}
DOCTORED = {
    "a sleep ends early": ("no timer early", told(moved({26: 25}))),
    "an agent acts during a sleep": ("no timer early", told(moved({28: 25}))),
    "a signal counts twice": ("signals once and in order", told([*STORY, STORY[1]])),
    "a signal is lost": ("signals once and in order", told(without(3))),
    "signals are swapped": ("signals once and in order", with_signals_swapped()),
    "a late signal wins": ("races end one way", told(moved({14: 16}))),
    "a signal in time loses": ("races end one way", told(TIMED_OUT)),
    "a time-out comes early": ("races end one way", told(moved({14: 16, 17: 13}, TIMED_OUT))),
    "both sides win": ("races end one way", told([*TIMED_OUT, STORY[7]])),
    "a step starts after a cancel": ("races end one way", told(cancelled_at=25, **CANCELLED)),
    "a run completes and skips its last step": ("races end one way", told(without(27, 28, 29, 30))),
    "an accepted cancel is lost": ("ends as scripted", told(cancelled_at=35, child_end=(36, "CANCELLED"))),
    "a child is not undone": ("ends as scripted", told(state="CANCELLED", cancelled_at=35)),
    "a child stays open": ("no child outlives its parent", told(child_end=(18, "RUNNING"))),
    "a child ends after its parent": ("no child outlives its parent", told(child_end=(41, "COMPLETED"))),
    "a child is missing": ("no child outlives its parent", with_no_child()),
    "a question answers itself": ("approval first", told(moved({19: 17.5}))),
    "two runs have one place": ("within the limit", with_a_second_run(39)),
}


@pytest.mark.parametrize("name", SOUND)
def test_each_allowed_course_breaks_no_rule(name):
    assert check(SOUND[name]) == []


@pytest.mark.parametrize("name", DOCTORED)
def test_a_doctored_record_is_caught(name):
    rule, record = DOCTORED[name]
    assert rule in {violation.rule for violation in check(record)}


def test_a_child_that_was_cancelled_with_its_skill_must_still_end_first():
    started = (0, "skill/child", "skill_started", {"run_id": "c"})
    story = [*STORY, started, (0.5, "skill/child", "skill_cancelled", {})]
    assert check(told(story, child_end=(18, "CANCELLED"))) == []
    assert [x.rule for x in check(told(story[:-1], child_end=(18, "CANCELLED")))] == ["ends as scripted"]
    assert [x.rule for x in check(told(story, child_end=(18, "RUNNING")))] == ["no child outlives its parent"]


def test_every_rule_has_a_case_that_breaks_it():
    assert RULES.keys() <= {rule for rule, _ in DOCTORED.values()}
