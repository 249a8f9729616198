"""Lays out a workflow's steps from left to right, each to the right of those that it needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean

from crewline.client import PlannedStep, Run, Step
from crewline.gateway.console.captions import caption, status_of
from crewline.gateway.console.rendering import url

MAX_NODES = 120
_NODE_WIDTH, _NODE_HEIGHT = 156, 52
_LANE_HEIGHT = 8
_GAP_ACROSS, _GAP_DOWN = 36, 14
_MARGIN = 4

# A place in a column: a step's id, or a lane through which a longer edge passes on from the step named.
_Slot = str | tuple[str, int]


@dataclass(frozen=True)
class Node:
    id: str
    needs: Sequence[str]
    caption: str
    status: str = ""
    """Empty in a workflow that is not running."""
    link: str = ""
    x: float = 0
    y: float = 0


@dataclass(frozen=True)
class Graph:
    """It has no nodes if there are over MAX_NODES."""

    nodes: Sequence[Node] = ()
    edges: Sequence[str] = ()
    """As SVG paths."""
    width: float = 0
    height: float = 0
    node_width: int = _NODE_WIDTH
    node_height: int = _NODE_HEIGHT


def of_plan(steps: Sequence[PlannedStep]) -> Graph:
    return lay_out([Node(x.id, x.needs, caption(x.kind, x.skill or x.workflow)) for x in steps])


def of_run(run: Run) -> Graph:
    """The run must come with all the steps of its plan."""
    by_id = {step.id: step for step in run.steps}

    def node(step: Step) -> Node:
        text = caption(step.kind, step.agent and f"{step.agent}/{step.skill}")
        return Node(
            step.id, step.needs, text, status_of(step, by_id), url("runs", run.run_id, "step", id=step.id)
        )

    return lay_out([node(step) for step in run.steps if not step.parent_id])


def lay_out(nodes: Sequence[Node]) -> Graph:
    if not 0 < len(nodes) <= MAX_NODES:
        return Graph()
    needs = _direct_needs(nodes)
    column_of: dict[_Slot, int] = {}
    for name, before in needs.items():
        column_of[name] = max((column_of[x] + 1 for x in before), default=0)

    sources: dict[_Slot, dict[_Slot, None]] = {node.id: {} for node in nodes}
    for name, before in needs.items():
        for need in before:
            lanes = {(need, column): column for column in range(column_of[need] + 1, column_of[name])}
            column_of.update(lanes.items())
            route: list[_Slot] = [need, *lanes, name]
            for source, target in pairwise(route):
                sources.setdefault(target, {})[source] = None

    middle_of, height = _stack(sources, column_of)

    def left(slot: _Slot) -> int:
        return _MARGIN + column_of[slot] * (_NODE_WIDTH + _GAP_ACROSS)

    def path(source: _Slot, target: _Slot) -> str:
        start, end, y1, y2 = left(source) + _NODE_WIDTH, left(target), middle_of[source], middle_of[target]
        bend, across = (start + end) // 2, "" if isinstance(target, str) else f"h{_NODE_WIDTH}"
        return f"M{start} {y1}C{bend} {y1} {bend} {y2} {end} {y2}{across}"

    return Graph(
        [replace(node, x=left(node.id), y=middle_of[node.id] - _NODE_HEIGHT / 2) for node in nodes],
        [path(source, target) for target, before in sources.items() for source in before],
        max(map(left, sources)) + _NODE_WIDTH + _MARGIN,
        height,
    )


def _direct_needs(nodes: Sequence[Node]) -> dict[str, list[str]]:
    """Each step's needs, less those that follow from its others. A step comes after all that it needs."""
    known = {node.id for node in nodes}
    needs = {node.id: [name for name in node.needs if name in known] for node in nodes}
    ancestors: dict[str, set[str]] = {}
    direct = {}
    for name in TopologicalSorter(needs).static_order():
        implied = set().union(*(ancestors[x] for x in needs[name]))
        ancestors[name] = implied | set(needs[name])
        direct[name] = [x for x in needs[name] if x not in implied]
    return direct


def _stack(
    sources: Mapping[_Slot, Mapping[_Slot, None]], column_of: Mapping[_Slot, int]
) -> tuple[dict[_Slot, float], float]:
    """Each slot's vertical middle, and the whole height. Ordering slots as their sources are avoids most crossings."""

    def size(slot: _Slot) -> int:
        return (_NODE_HEIGHT if isinstance(slot, str) else _LANE_HEIGHT) + _GAP_DOWN

    columns: list[list[_Slot]] = [[] for _ in range(max(column_of.values()) + 1)]
    for slot in sources:
        columns[column_of[slot]].append(slot)
    height = max(sum(map(size, column)) for column in columns)
    middle_of: dict[_Slot, float] = {}
    for column in columns:
        top = (height - sum(map(size, column))) / 2
        for slot in sorted(column, key=lambda x: fmean([middle_of[y] for y in sources[x]] or [0])):
            middle_of[slot] = top + size(slot) / 2
            top += size(slot)
    return middle_of, height
