"""Seeded runs that wait: for a time, a signal, a person, a child workflow, or a place under a limit."""

from faults.record import ANSWER, Race
from faults.workload import ENDINGS, Draft, result_of

# After 5 s a run leaves memory, and only DBOS can wake it.
_LONG_SLEEP = 6


def draw_waiting_script(name, chance, fate, *, default_retries=False):
    """Every branch ends before `doze`, so neither a failure nor a cancel cuts one short."""
    draft = Draft(name, chance, default_retries=default_retries)
    child = _draw_child(child_name := f"{name}-child", chance, default_retries)
    draft.add("first", [])

    draft.wait("one", ["first"], 1, wait_for="number")
    draft.wait("two", ["one"], 2, wait_for="number")
    draft.wait("race", ["first"], 4, wait_for="late", timeout=2, optional=True)
    draft.wait("amount", ["first"], ANSWER, ask="How much?", schema={"type": "integer"})
    draft.wait("gate", ["amount"], None, approval="Go on?")
    draft.wait("child", ["first"], child.results["pack"], workflow=child_name)
    draft.expect("child:undo", None)
    _add_waiting_skill(draft, "within", ["two"], child_name, child.results["pack"])
    draft.answers |= dict.fromkeys(["amount", "gate", "child"], "approve")

    seconds = chance.choice([round(chance.uniform(0.3, 1), 2), _LONG_SLEEP])
    draft.sleep("doze", ["race", "gate", "child", "within"], seconds)
    draft.add("last", ["within"], fails=fate == "fail last")
    draft.steps["last"]["needs"].append("doze")

    races = {"race": Race("signal", chance.uniform(-1, 0.1), "late", 4)}
    unsure = {"race"} if fate == "complete" else {"race", "last"}
    if fate == "race a cancel":
        races["doze"] = Race("cancel", chance.uniform(-0.5, 0.2))
        unsure.add("doze")
    return draft.finish(
        ENDINGS["fail last" if fate == "fail last" else "complete"],
        draft.results.keys() - unsure,
        signals=(("number", 1), ("number", 2), ("number", 3)),
        listeners=("one", "two", "within/signal"),
        races=races,
        child=child,
        child_steps=("child", f"within/{child_name}"),
    )


def draw_limited_script(name, chance, *, default_retries=False):
    draft = Draft(name, chance, default_retries=default_retries)
    draft.add("first", [])
    draft.sleep("doze", ["first"], 0.2)
    draft.add("last", ["first"], fails=(fails := chance.random() < 0.3))
    draft.steps["last"]["needs"].append("doze")
    limit = {"key": chance.choice(["ada", "bob"]), "runs": 1}
    ending = ENDINGS["fail last" if fails else "complete"]
    return draft.finish(ending, ["first", "doze"], keys={"limit": limit})


def _draw_child(name, chance, default_retries):
    draft = Draft(name, chance, default_retries=default_retries)
    draft.add("first", [])
    draft.wait("size", ["first"], ANSWER, ask="What size?")
    draft.add("pack", ["first", "size"])
    return draft.finish(ENDINGS["complete"], draft.results, keys={"output": result_of("pack")})


def _add_waiting_skill(draft, step_id, needs, child_name, child_result):
    """A skill that stops for each kind of wait, and starts again from its first line."""
    waits = [["nap", 0.3], ["receive", "number"], ["ask", "How many?"], ["run_workflow", child_name]]
    script = [["note", "begin"], *waits, ["sign", step_id], ["note", "end"]]
    draft.steps[step_id] = draft.call(script, None) | {"needs": needs}
    draft.results[step_id] = f"{step_id}({child_result})"
    outcomes = {"sleep": None, "signal": 3, "question": ANSWER, child_name: child_result}
    for name, result in (outcomes | {f"{child_name}:undo": None}).items():
        draft.expect(f"{step_id}/{name}", result)
    draft.sleeps[f"{step_id}/sleep"] = 0.3
    draft.answers |= {f"{step_id}/{name}": "approve" for name in ("question", child_name)}
