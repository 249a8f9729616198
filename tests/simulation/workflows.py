"""Random workflows. Every call has the parameter `to`, which a person may correct in a retry."""

from crewline.orchestrator.core.records import Plan, Run
from crewline.orchestrator.workflow.definition import Workflow

LARGE = "x" * 5000
"""A value that holds this is stored apart from its step."""

MAX_DEPTH = 2
SIGNALS = ("paid", "paid", "sent")

_SECONDS = (0.05, 0.5, 3, 60)
_BAD_EXPRESSION = "${{ abs(inputs.to) }}"
_SUMMARIES = [{"state": "${{ run.state }}", "steps": "${{ steps }}"}, "${{ context }}", _BAD_EXPRESSION]


def name_at(depth):
    return ("random", "child", "grandchild")[depth]


def random_workflow(chance, depth):
    steps = {}
    for number in range(chance.choice([1, 1, 2, 3] if depth else [1, 2, 2, 3, 3, 4, 5])):
        steps[f"s{number}"] = _node(chance, f"s{number}", list(steps), depth)
    written = {
        "name": name_at(depth),
        "concurrency": chance.choice([1, 2, 32]),
        "steps": steps,
        "output": {name: f"${{{{ steps.{name}.result }}}}" for name in steps},
        "summary": chance.choice(_SUMMARIES) if chance.feature("summary", 0.3) else None,
        "limit": {"runs": 1} if chance.feature("a limit", 0.1) else None,
        "on_failure": "pause" if chance.feature("repair", 0.15) else "undo",
    }
    return Workflow.model_validate(written)


def plan_of(workflow, to, context):
    return Plan(workflow=workflow, inputs={"to": to, "list": [1, 2], "go": True}, context=context)


def random_wait(chance):
    """The keys of a step that sleeps, waits for a signal or asks for a value."""
    seconds = chance.choice(_SECONDS)
    if chance.random() < 0.3:
        return {"sleep": seconds}
    keys = {"ask": "How much?"} if chance.random() < 0.3 else {"wait_for": chance.choice(SIGNALS)}
    return keys | {"schema": {"type": "object"}} | ({"timeout": seconds} if chance.random() < 0.6 else {})


def random_run(chance, workflow, snapshot):
    """The record and the plan of a new run that starts from these files."""
    plan = plan_of(workflow, "ada", {"count": 0, "user": "ada"})
    record = Run(
        id="run",
        workflow="random",
        request_id="request",
        request_digest="digest",
        started_at=1,
        session_id=chance.choice(["", "session"]),
        token_budget=chance.choice([10, 25, 1000]),
        first_snapshot=snapshot,
        snapshot=snapshot,
    )
    if chance.feature("a small limit on size", 0.1):
        record.size_limit = 2 * len(LARGE)
    return record, plan


def _node(chance, name, earlier, depth):
    node = _call(chance, "work")
    node["needs"] = [x for x in earlier if chance.feature("needs", 0.15) or chance.random() < 0.3]
    node["with"]["needs"] = {x: f"${{{{ steps.{x}.result }}}}" for x in node["needs"]}
    questions = ["Go on?", "Pay ${{ inputs.to }}?"]
    conditions = [False, "${{ inputs.go }}"]
    if chance.feature("for_each", 0.2):
        node["for_each"] = chance.choice(["${{ inputs.list }}", "${{ inputs.list }}", [1, LARGE], []])
        node["with"]["item"] = "${{ item }}"
        questions.append("Item ${{ index }}?")
        conditions.append("${{ index == `0` }}")
        node["keep_going"] = chance.feature("keep_going", 0.3)
    elif chance.feature("repeat", 0.08):
        until = chance.choice(["${{ index == `1` }}", "${{ index == `1` }}", "${{ inputs.go }}"])
        node["repeat"] = {"until": until, "max": chance.choice([1, 2, 3])}
    if chance.feature("if", 0.1):
        node["if"] = chance.choice(conditions)
    if chance.feature("approval", 0.25):
        node["approval"] = chance.choice(questions)
        if chance.feature("approvals that expire", 0.2):
            node["approval_timeout"] = chance.choice(_SECONDS)
    if chance.feature("optional", 0.2):
        node["optional"] = True
    if chance.feature("recover", 0.25):
        node["recover"] = _call(chance, "recover") | {"rounds": chance.choice([1, 2])}
    if chance.feature("fallback", 0.25):
        node["fallback"] = _call(chance, "fallback")
        if chance.random() < 0.5:
            node["fallback"]["undo"] = _undo(chance, "undo-fallback", name)
    if chance.random() < 0.6:
        node["undo"] = _undo(chance, "undo", name)
    return _with_another_action(chance, node, depth)


def _with_another_action(chance, node, depth):
    """Some steps run a child workflow, wait or are a gate, in place of calling their skill."""
    if depth < MAX_DEPTH and chance.feature("children", 0.1 if depth else 0.15):
        timeout = {"timeout": chance.choice(_SECONDS)} if chance.random() < 0.25 else {}
        keys, dropped = (
            {"workflow": name_at(depth + 1), **timeout},
            ("undo",) if chance.random() < 0.7 else (),
        )
    elif chance.feature("waits", 0.25):
        keys, dropped = random_wait(chance), ("with", "undo")
    elif "approval" in node and "repeat" not in node and chance.feature("gates", 0.2):
        keys, dropped = {}, ("with", "undo")
    else:
        return node
    return {key: value for key, value in node.items() if key not in ("skill", *dropped)} | keys


def _undo(chance, skill, name):
    call = _call(chance, skill)
    call["with"]["of"] = f"${{{{ steps.{name}.result.key }}}}"
    return call


def _call(chance, skill):
    call = {"skill": f"agent/{skill}", "with": {"to": chance.choice(["${{ inputs.to }}", "eve"])}}
    if chance.feature("large parameters", 0.15):
        call["with"]["padding"] = LARGE
    if chance.feature("a bad expression", 0.02):
        call["with"]["bad"] = _BAD_EXPRESSION
    if chance.feature("retry rules", 0.3):
        codes = chance.choice([[], ["SKILL_TIMEOUT", "BROKEN", "WAIT_TIMEOUT"]])
        call["retry"] = {
            "on": codes,
            "attempts": chance.choice([1, 2, 3]),
            "delay": chance.choice([0, 1, 100]),
        }
    return call
