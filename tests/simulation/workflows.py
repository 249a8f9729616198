"""Random workflows. Every call has the parameter `to`, which a person may correct in a retry."""

from crewline.orchestrator.core.records import Plan, Run
from crewline.orchestrator.workflow.definition import Workflow

LARGE = "x" * 5000
"""A value that holds this is stored apart from its step."""

_BAD_EXPRESSION = "${{ abs(inputs.to) }}"
_SUMMARIES = [{"state": "${{ run.state }}", "steps": "${{ steps }}"}, "${{ context }}", _BAD_EXPRESSION]


def random_run(chance, snapshot):
    """The record and the plan of a new run that starts from these files."""
    steps = {}
    for number in range(chance.choice([1, 2, 2, 3, 3, 4, 5])):
        steps[f"s{number}"] = _node(chance, f"s{number}", list(steps))
    written = {
        "name": "random",
        "concurrency": chance.choice([1, 2, 32]),
        "steps": steps,
        "output": {name: f"${{{{ steps.{name}.result }}}}" for name in steps},
        "summary": chance.choice(_SUMMARIES) if chance.feature("summary", 0.3) else None,
    }
    inputs = {"to": "ada", "list": [1, 2], "go": True}
    plan = Plan(workflow=Workflow.model_validate(written), inputs=inputs, context={"count": 0, "user": "ada"})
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


def _node(chance, name, earlier):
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
    if chance.feature("if", 0.1):
        node["if"] = chance.choice(conditions)
    if chance.feature("approval", 0.25):
        node["approval"] = chance.choice(questions)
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
    return node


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
        codes = chance.choice([[], ["SKILL_TIMEOUT", "BROKEN"]])
        call["retry"] = {
            "on": codes,
            "attempts": chance.choice([1, 2, 3]),
            "delay": chance.choice([0, 1, 100]),
        }
    return call
