"""Seeded runs: parallel branches of two steps, nested calls, approvals, and five ways to end."""

from faults.record import Script
from harness.stacks import step

# With this rule, a run's end never depends on how many faults meet one step.
RETRY = {"on": ["AGENT_UNAVAILABLE"], "attempts": 1000, "delay": "200ms", "max_delay": "1s"}

ENDINGS = {
    "complete": ("COMPLETED", None),
    "fail last": ("FAILED", "BROKEN"),
    "fail in a branch": ("FAILED", "BROKEN"),
    "reject": ("FAILED", "APPROVAL_REJECTED"),
    "cancel": ("CANCELLED", None),
}


def draw_script(name, chance, fate=None, *, default_retries=False):
    fate = fate or chance.choices(list(ENDINGS), [6, 1, 1, 1, 1])[0]
    draft = Draft(name, chance, default_retries=default_retries)
    draft.add("first", [])
    branches = "xyz"[: chance.randint(2, 3)]
    for branch in branches:
        draft.add(f"{branch}1", ["first"], depth=chance.choice([0, 0, 1]))
    answer = fate if fate in ("reject", "cancel") else "approve"
    if answer != "approve" or chance.random() < 0.6:
        draft.add("x2", ["x1"], answer=answer)
    else:
        draft.add("x2", ["x1"], depth=chance.randint(1, 2), asks_within=True)
    for branch in branches[1:]:
        draft.add(f"{branch}2", [f"{branch}1"], fails=(branch, fate) == ("y", "fail in a branch"))
    draft.add("last", [f"{branch}2" for branch in branches], fails=fate == "fail last")
    required = {
        "complete": draft.results,
        "fail last": [x for x in draft.results if x != "last" and ":" not in x],
        "fail in a branch": ["first", "y1"],
    }.get(fate, ["first", "x1"])
    return draft.finish(ENDINGS[fate], required)


class Draft:
    """A script, while its steps are being added."""

    def __init__(self, name, chance, *, default_retries):
        self.steps, self.results, self.guarded, self.answers, self.sleeps = {}, {}, {}, {}, {}
        self._waits = set()
        self._name = name
        self._chance = chance
        self._call_keys = {} if default_retries else {"retry": RETRY}

    def finish(self, ending, required, **more):
        return Script(
            name=self._name,
            steps=self.steps,
            ending=ending,
            results=self.results,
            required=frozenset(x for x in required if ":" not in x),
            undoable=frozenset(x for x, node in self.steps.items() if "undo" in node),
            guarded=self.guarded,
            answers=self.answers,
            waits=frozenset(self._waits),
            sleeps=self.sleeps,
            **more,
        )

    def wait(self, step_id, needs, result, **keys):
        self.steps[step_id] = {"needs": needs, **keys}
        self.expect(step_id, result)

    def sleep(self, step_id, needs, seconds):
        self.wait(step_id, needs, None, sleep=seconds)
        self.sleeps[step_id] = seconds

    def expect(self, step_id, result):
        """For a step that no agent carries out."""
        self.results[step_id] = result
        self._waits.add(step_id)

    def add(self, step_id, needs, *, depth=0, answer=None, asks_within=False, fails=False):
        """A step signs what its needs gave, so a result that strays shows in every one after it."""
        given = " ".join(str(self.results[x]) for x in needs) or self._name
        value = " ".join(map(result_of, needs)) or self._name
        script = self._act(step_id, given, depth, asks_within)
        if fails:
            script.insert(-2, ["fail"])
        node = self.steps[step_id] = self.call(script, value) | {"needs": needs}
        if answer:
            node["approval"] = f"May {step_id} run?"
            self.guarded[step_id], self.answers[step_id] = "begin", answer
        if step_id == "first" or self._chance.random() < 0.7:
            undo = self._act(f"{step_id}:undo", self.results[step_id], 0, False)
            node["undo"] = self.call(undo, result_of(step_id))

    def call(self, script, value):
        return step(*script, on=self._chance.choice("ab"), value=value, **self._call_keys)

    def _act(self, step_id, given, depth, asks):
        script = [["note", "begin"], ["progress", 50], ["sleep", round(self._chance.uniform(0, 0.15), 3)]]
        if depth:
            child = f"{step_id}/do"
            script.append(
                ["call", f"{self._chance.choice('ab')}/do", self._act(child, given, depth - 1, asks)]
            )
            given = self.results[child]
        elif asks:
            script.append(["approve", f"May {step_id} go on?"])
            self.guarded[step_id], self.answers[step_id] = "end", "approve"
        self.results[step_id] = f"{step_id}({given})"
        return [*script, ["sign", step_id], ["note", "end"]]


def result_of(step_id):
    return f"${{{{ steps.{step_id}.result }}}}"
