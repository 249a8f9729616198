"""The checker passes a sound record, and names the rule that each doctored one breaks."""

from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from crewline.client import Event, State, errors
from faults import wait_rules
from faults.checker import RULES, check, count_stragglers
from faults.record import Fault, Observed, Record, Script

RESULTS = {"one": "1", "two": "2", "two:undo": "-2", "one:undo": "-1"}
SCRIPT = Script(
    name="request",
    steps={},
    ending=("FAILED", "BROKEN"),
    results=RESULTS,
    required=frozenset(["one", "two"]),
    undoable=frozenset(["one", "two"]),
    guarded={"two": "begin"},
    answers={"two": "approve"},
)
# When, which step, and either an event with its data or an agent's note with its attempt.
STORY = [
    (10, "one", "skill_started", {"attempt": 1}),
    (11, "one", "begin", 1),
    (12, "one", "skill_started", {"attempt": 2}),
    (13, "one", "begin", 2),
    (14, "one", "end", 2),
    (15, "one", "skill_completed", {"attempt": 2}),
    (16, "two", "approval_requested", {}),
    (18, "two", "approval_resolved", {"approved": True}),
    *(
        line
        for at, step_id in ((20, "two"), (30, "two:undo"), (40, "one:undo"))
        for line in (
            (at, step_id, "skill_started", {"attempt": 1}),
            (at + 1, step_id, "begin", 1),
            (at + 2, step_id, "end", 1),
            (at + 3, step_id, "skill_completed", {"attempt": 1}),
        )
    ),
    (50, "", "run_state", {"state": "FAILED"}),
]


def told(story=STORY, script=SCRIPT):
    events, effects = [], []
    for at, step_id, what, data in sorted(story, key=lambda line: line[0]):
        if what in ("begin", "end"):
            key = f"r/{step_id}"
            effects.append(
                {"run": "r", "step": step_id, "label": what, "attempt": data, "key": key, "time": at}
            )
        else:
            events.append(
                Event(len(events) + 1, what, "r", step_id, datetime.fromtimestamp(at, UTC), "", data)
            )
    done = dict.fromkeys(x.step_id for x in events if x.type == "skill_completed")
    final = SimpleNamespace(
        state=State(script.ending[0]),
        error=script.ending[1] and errors.SkillError(script.ending[1], ""),
        steps=[SimpleNamespace(id=x, state=State.COMPLETED, result=RESULTS[x]) for x in done],
        last_sequence=len(events),
    )
    observed = Observed(script, ["r", "r"], [list(events), list(events)], {"two": 17}, True, final, events)
    return Record([observed], effects, ["r"])


def broken(record):
    return {violation.rule for violation in check(record)}


def moved(times):
    return [(times.get(at, at), *rest) for at, *rest in STORY]


def without(*times):
    return [line for line in STORY if line[0] not in times]


def swap_results(record, seen):
    one, two, *_ = seen.final.steps
    one.result, two.result = two.result, one.result


def share_a_key(record, seen):
    for effect in record.effects:
        effect["key"] = "r"


def alter_an_event(record, seen):
    seen.histories[1][2] = replace(seen.histories[1][2], message="something else")


AGAIN = [(25, "one", "skill_started", {"attempt": 3}), (26, "one", "begin", 3)]
STORIES = {
    "a finished step begins again": ("nothing runs again", STORY + AGAIN),
    "an old attempt arrives late, with no freeze": ("nothing runs again", moved({11: 19})),
    "a step completes twice": ("nothing runs again", [*STORY, (19, *STORY[5][1:])]),
    "an attempt has no event": ("attempts on record", without(10)),
    "an attempt is sent twice": ("attempts on record", [*STORY, STORY[1]]),
    "a result comes from no agent": ("ends as scripted", without(14)),
    "a step is left out": ("ends as scripted", without(*range(20, 40))),
    "a step begins before the approval is applied": ("approval first", moved({21: 17.5})),
    "a step begins with no approval": ("approval first", without(18)),
    "an undo is left out": ("undone in reverse", without(*range(30, 40))),
    "undos run forwards": ("undone in reverse", moved({40 + x: 25 + x for x in range(4)})),
    "undos overlap": ("undone in reverse", moved({40: 31, 41: 32})),
}
EDITS = {
    "a run is lost": ("none lost or stuck", lambda _, seen: setattr(seen, "final", None)),
    "a run is stuck": ("none lost or stuck", lambda _, seen: setattr(seen.final, "state", State.RUNNING)),
    "a watcher is stuck": ("none lost or stuck", lambda _, seen: setattr(seen, "followed", False)),
    "a request is never answered": ("none lost or stuck", lambda x, _: x.requests.append(Observed(SCRIPT))),
    "a request gets two runs": ("one run a request", lambda _, seen: seen.run_ids.append("other")),
    "a stored run has no request": ("one run a request", lambda x, _: x.stored_runs.append("other")),
    "a run ends otherwise": ("ends as scripted", lambda _, x: setattr(x.final, "state", State.CANCELLED)),
    "a run fails otherwise": ("ends as scripted", lambda _, x: setattr(x.final.error, "code", "INTERNAL")),
    "a retry has a new key": ("one key a step", lambda record, _: record.effects[0].update(key="new")),
    "steps share a key": ("one key a step", share_a_key),
    "results are swapped": ("own results", swap_results),
    "a result is lost": ("own results", lambda _, seen: seen.final.steps.pop()),
    "nobody sent the approval": ("approval first", lambda _, seen: seen.approved_at.clear()),
    "a watcher misses the end": ("whole histories", lambda _, seen: seen.histories[1].pop()),
    "a watcher sees another event": ("watchers agree", alter_an_event),
    "a process crashes": ("no surprise", lambda record, _: record.surprises.append("exit 1")),
}


def test_a_sound_record_breaks_no_rule():
    assert check(told()) == []


@pytest.mark.parametrize("name", STORIES)
def test_a_wrong_course_of_events_is_caught(name):
    rule, story = STORIES[name]
    assert broken(told(story)) == {rule}


@pytest.mark.parametrize("name", EDITS)
def test_a_doctored_record_is_caught(name):
    rule, edit = EDITS[name]
    record = told()
    edit(record, record.requests[0])
    assert broken(record) == {rule}


@pytest.mark.parametrize("kept", [[0, 2], [0, 1, 1, 2], [1, 0, 2]], ids=["gap", "repeat", "disorder"])
def test_a_watcher_must_see_each_event_once_and_in_order(kept):
    record = told()
    history = record.requests[0].histories[1]
    history[:3] = [history[x] for x in kept]
    assert "whole histories" in broken(record)


def test_an_effect_whose_reply_was_lost_is_owed_an_undo():
    script = replace(SCRIPT, required=frozenset(["one"]))
    assert broken(told(without(22, 23, *range(30, 40)), script)) == set()
    assert broken(told(without(23, *range(30, 40)), script)) == {"undone in reverse"}


def test_a_run_that_completes_is_not_undone():
    assert broken(told(script=replace(SCRIPT, ending=("COMPLETED", None)))) == {"undone in reverse"}


def test_a_freeze_excuses_only_an_earlier_attempt_that_it_held_up():
    def frozen(story, began, ended):
        return replace(told(story), faults=[Fault("orchestrator: long freeze", "0", 1, began, ended)])

    held_up = frozen(moved({11: 19}), 10.5, 18.5)
    assert (check(held_up), count_stragglers(held_up)) == ([], 1)
    assert broken(frozen(moved({11: 19}), 5, 9)) == {"nothing runs again"}
    assert broken(frozen(STORY + AGAIN, 25.2, 25.8)) == {"nothing runs again"}


def test_every_rule_has_a_case_that_breaks_it():
    assert RULES.keys() - wait_rules.RULES.keys() <= {
        rule for rule, _ in (*STORIES.values(), *EDITS.values())
    }
