"""Plans and runs, drawn as text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from crewline.cli.output.fan_outs import MAX_ITEMS_SHOWN
from crewline.cli.output.terminal import columns, duration, local_time, one_line, to_json

if TYPE_CHECKING:
    from crewline.client import Plan, PlannedStep, Run, Step, Wait

_MAX_VALUE_LENGTH = 200

_Cells = tuple[str, ...]


def plan_steps(plan: "Plan") -> str:
    def remarks(index: int, step: "PlannedStep") -> str:
        in_line = step.needs == ([plan.steps[index - 1].id] if index else [])
        order = "" if in_line else f" (after {', '.join(step.needs)})" if step.needs else " (at once)"
        return step.description + order + (f" Asks first: {step.approval}" if step.approval else "")

    return columns(
        [(step.id, step.skill or "-", remarks(index, step)) for index, step in enumerate(plan.steps)], "  "
    )


def plan_in_full(plan: "Plan") -> str:
    given = _assignments(plan.parameters)
    preview = [] if plan.preview is None else ["Preview:", to_json(plan.preview, indent=2)]
    return "\n".join(
        [f"Plan: {plan.workflow}", plan_steps(plan), *(["With:", *given] if given else []), *preview]
    )


def step_rows(run: "Run", *, all_items: bool = False) -> "list[tuple[Step, _Cells]]":
    """The steps that are drawn, as a tree, each with its row."""
    children: defaultdict[str, list[Step]] = defaultdict(list)
    for step in run.steps:
        children[step.parent_id].append(step)

    def rows(steps: "list[Step]", stem: str) -> "Iterator[tuple[Step, _Cells]]":
        for step in steps:
            last, below, count = step is steps[-1], children[step.id], ""
            items = [x for x in below if x.kind == "item"]
            if len(items) > MAX_ITEMS_SHOWN and not all_items:
                below = [*_notable(items), *(x for x in below if x.kind != "item")]
                count = _count_by_state(items)
            yield step, step_cells(step, f"{stem}{'└─' if last else '├─'} {step.id}", count)
            yield from rows(below, stem + ("   " if last else "│  "))

    return list(rows(children[""], ""))


def step_cells(step: "Step", name: str, remark: str = "") -> _Cells:
    remarks = ", ".join(filter(None, [remark, *_remarks(step)]))
    return name, action(step), step.state, duration(step.seconds), remarks


def step_table(rows: "Sequence[tuple[Step, _Cells]]") -> str:
    return columns([cells for _, cells in rows])


def run_facts(run: "Run") -> str:
    heading = f"{run.run_id}  {run.workflow}  {run.state}  {run.progress:.0f}%"
    timing = f"started {local_time(run.start_time)}, {duration(run.seconds)}, {run.tokens_used} tokens"
    lines = [f"{heading}  ({timing})"]
    facts = [
        ("Started by", run.started_by),
        ("Trace", run.trace_id),
        ("Labels", label_text(run.labels)),
        ("Child of", run.parent_run_id),
        ("Forked from", run.forked_from),
        ("The run", run.wait and _wait(run.wait)),
    ]
    lines += [f"{label}: {value}" for label, value in facts if value]
    if run.inputs:
        lines += ["Inputs:", *_assignments(run.inputs)]
    return "\n".join(lines)


def action(step: "Step") -> str:
    return f"{step.agent}/{step.skill}" if step.agent else f"({step.kind})"


def label_text(labels: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in labels.items())


def step_parameters(step: "Step", limit: int | None = None) -> str:
    """The first `limit` of them, or all, with long values cut. The orchestrator has masked the secret ones."""
    parameters = step.parameters or {}
    lines = _assignments(dict(islice(parameters.items(), limit)))
    if more := len(parameters) - len(lines):
        lines.append(f"  ... ({more:,} more parameters)")
    return "\n".join([f"The parameters of {step.id}:", *lines])


def fit_whole(parameters: Mapping[str, Any], limit: int) -> bool:
    """Whether `step_parameters` leaves nothing of them out."""
    return len(parameters) <= limit and all(len(to_json(x)) <= _MAX_VALUE_LENGTH for x in parameters.values())


def owed_undos(run: "Run") -> str:
    return f"Not undone: {', '.join(run.owed_undos)}. Try again with: crewline runs undo {run.run_id}"


def mermaid(steps: Sequence[tuple[str, str, Sequence[str]]]) -> str:
    """A flowchart of steps given as id, label and needs."""
    # Numbered nodes and escaped labels, because a step may be called `end` and a label may hold anything.
    nodes = {step_id: f"s{index}" for index, (step_id, _, _) in enumerate(steps)}
    lines = ["flowchart TD"]
    for step_id, label, needs in steps:
        text = re.sub(r"[^\w /.-]", lambda found: f"#{ord(found[0])};", label)
        lines.append(f'    {nodes[step_id]}["{step_id}<br>{text}"]')
        lines += [f"    {nodes[need]} --> {nodes[step_id]}" for need in needs]
    return "\n".join(lines)


def _assignments(values: Mapping[str, Any]) -> list[str]:
    lines = []
    for key, value in values.items():
        text = to_json(value)
        if (hidden := len(text) - _MAX_VALUE_LENGTH) > 0:
            text = f"{text[:_MAX_VALUE_LENGTH]}... ({hidden:,} more characters)"
        lines.append(f"  {one_line(key)} = {text}")
    return lines


def _wait(wait: "Wait") -> str:
    until = f" until {local_time(wait.until)}" if wait.until else ""
    if wait.is_question:
        return f"asks{until}: {wait.message}"
    return f"waits ({wait.kind}){until}: {one_line(wait.message)}".removesuffix(": ")


def _notable(items: "list[Step]") -> "list[Step]":
    """The first items that a person may have to act on."""
    return [x for x in items if x.state == "FAILED" or x.state == "PAUSED"][:MAX_ITEMS_SHOWN]


def _count_by_state(items: "list[Step]") -> str:
    counts = Counter(item.state for item in items)
    return f"{len(items):,} items: " + ", ".join(
        f"{count:,} {state.lower()}" for state, count in counts.most_common()
    )


def _remarks(step: "Step") -> list[str]:
    remarks = [
        "skipped" if step.skipped else "",
        f"{step.progress:.0f}%" if step.state == "RUNNING" and (step.agent or not step.wait) else "",
        f"{step.attempts} attempts" if step.attempts > 1 else "",
        _wait(step.wait) if step.wait else "",
        f"run {step.child_run_id}" if step.child_run_id else "",
        f"answered by {step.answered_by}" if step.answered_by and not step.approval else "",
        f"{step.error.code}: {one_line(step.error.message)[:120]}" if step.error else "",
        f"at {step.error.location}" if step.error and step.error.location else "",
    ]
    return list(filter(None, remarks))
