"""Finds the parts of an expression that parse, but would always be null, always true or always false.

Only a workflow that is about to start is checked, so a run that is already stored goes on.
"""

from __future__ import annotations

import difflib

from crewline.evaluation.syntax import Tree
from crewline.orchestrator.workflow.shapes import Shape
from crewline.protocol import payloads
from crewline.protocol.errors import suggest

_UNKNOWN = Shape()
_BOOLEAN = Shape.of({"type": "boolean"})
_MISSPELT_CONSTANTS = {"True", "TRUE", "False", "FALSE", "None", "Null", "NULL"}
_GIVES = {
    **dict.fromkeys(("length", "to_number", "sum", "abs", "ceil", "floor"), Shape.of({"type": "number"})),
    **dict.fromkeys(("to_string", "join"), Shape.of({"type": "string"})),
    **dict.fromkeys(("contains", "starts_with", "ends_with"), _BOOLEAN),
}


class Finder:
    """Follows expressions through the shapes of what they read, and collects `faults`."""

    def __init__(self, scope: Shape) -> None:
        self._scope = scope
        self.faults: list[str] = []

    def value(self, node: Tree) -> Shape:
        return self._visit(node, self._scope)

    def condition(self, node: Tree) -> None:
        self._test(node, self._scope)

    def _test(self, node: Tree, here: Shape) -> None:
        if node["type"] in ("or_expression", "and_expression"):
            for child in node["children"]:
                # `a && 'yes' || ''` chooses between two values.
                if not (node["type"] == "and_expression" and child["type"] == "literal"):
                    self._test(child, here)
            return
        self._visit(node, here)
        if node["type"] == "literal" and isinstance(node["value"], str) and node["value"]:
            self.faults.append(f"the text {node['value']!r} is always true; compare something with it")
        elif here is self._scope and (node["type"].startswith("multi_select") or _is_a_step_or_state(node)):
            self.faults.append("this is always true; test a part of it, or compare it with something")

    def _visit(self, node: Tree, here: Shape) -> Shape:
        kind, children = node["type"], node["children"]
        match kind:
            case "field":
                return self._field(node, here)
            case "literal":
                return Shape.of({"const": node["value"]})
            case "current" | "identity":
                return here
            case "subexpression" | "index_expression" | "pipe":
                for child in children:
                    here = self._visit(child, here)
                return here
            case "index" | "slice" | "flatten" | "projection" | "filter_projection":
                return self._list(node, here)
            case "comparator" | "not_expression":
                self._logic(node, here)
                return _BOOLEAN
            case "value_projection":
                self._visit(children[0], here)
                return self._visit(children[1], _UNKNOWN).as_list()
        return self._other(node, here)

    def _other(self, node: Tree, here: Shape) -> Shape:
        kind, children = node["type"], node["children"]
        if kind == "or_expression" or (kind == "function_expression" and children[1:]):
            self._check_quotes(children[0], children[-1])
        shapes = [self._visit(child, _UNKNOWN if kind == "expref" else here) for child in children]
        if kind != "function_expression":
            return _UNKNOWN
        if node["value"] in ("sort", "sort_by", "reverse") and shapes:
            return shapes[0]
        return _GIVES.get(node["value"], _UNKNOWN)

    def _field(self, node: Tree, here: Shape) -> Shape:
        name = node["value"]
        if node["first"] and name in _MISSPELT_CONSTANTS and not node.get("quoted"):
            self.faults.append(f"{name} is read as a key; write true, false or null")
            return _UNKNOWN
        found = here.field(name)
        if found is None and node.get("outer"):
            found = self._scope.field(name)
        if found is None and here.types == {"array"}:
            self.faults.append(
                f"a list has no {name!r}; write [*].{name} for that of each element, or length()"
            )
        elif found is None:
            self.faults.append(f"this value has no {name!r}{suggest(name, here.keys)}")
        elif here.is_vague and name not in here.keys and (close := _close_matches(name, here)):
            self.faults.append(f"the schema has no {name!r}; did you mean {close[0]!r}? If not, declare it")
        return found or _UNKNOWN

    def _list(self, node: Tree, here: Shape) -> Shape:
        kind, children = node["type"], node["children"]
        source = here if kind in ("index", "slice") else self._visit(children[0], here)
        if source.element is None:
            self.faults.append(f"[ ] works on a list, and this is of type {_shown(source)}")
        element = source.element or _UNKNOWN
        if kind == "index":
            return element
        if kind == "slice":
            return element.as_list()
        if kind == "flatten":
            return (element if element.element is None else _UNKNOWN).as_list()
        if kind == "filter_projection":
            self._test(children[2], element)
        return self._visit(children[1], element).as_list()

    def _logic(self, node: Tree, here: Shape) -> None:
        if node["type"] == "not_expression":
            if node["ambiguous"]:
                self.faults.append("say with brackets what `!` applies to: !(a == b), or (!a) == b")
            self._test(node["children"][0], here)
            return
        first, second = node["children"]
        self._check_quotes(first, second)
        left, right = self._visit(first, here), self._visit(second, here)
        if first == second and first["type"] != "literal":
            self.faults.append("both sides of the comparison are the same")
        elif fault := _other_types(left, right):
            self.faults.append(fault)
        elif node["value"] in ("eq", "ne"):
            self.faults += filter(None, [_no_choice(first, right), _no_choice(second, left)])

    def _check_quotes(self, first: Tree, second: Tree) -> None:
        """Report `a == "b"`, which compares with the key b.

        In `"a-b" == "c-d"` and `'a' == "b-c"` a key is surely meant.
        """
        if second.get("quoted") and not (first.get("quoted") or first["type"] == "literal"):
            name = second["value"]
            self.faults.append(
                f'"{name}" is read as a key; write \'{name}\' for text, or @."{name}" for a key'
            )


def _close_matches(name: str, shape: Shape) -> list[str]:
    return difflib.get_close_matches(name, shape.keys, n=1, cutoff=0.75)


def _other_types(one: Shape, other: Shape) -> str:
    # Whatever its schema says, a value is null when it is left out or its step is skipped.
    types, other_types = (one.types or set()) - {"null"}, (other.types or set()) - {"null"}
    if types and other_types and not types & other_types:
        return f"this compares {_shown(one)} with {_shown(other)}; write numbers as `3`, and text as 'text'"
    return ""


def _no_choice(operand: Tree, other: Shape) -> str:
    value = operand["value"] if operand["type"] == "literal" else None
    if isinstance(value, str) and other.choices and other.choices[1:] and value not in other.choices:
        return f"this is never {value!r}; it is one of {payloads.dump(other.choices)[:200]}"
    return ""


def _is_a_step_or_state(node: Tree) -> bool:
    names = [child.get("value") for child in node["children"]] if node["type"] == "subexpression" else []
    return names[:1] == ["steps"] and names[1] is not None and names[2:] in ([], ["state"])


def _shown(shape: Shape) -> str:
    return " or ".join(sorted((shape.types or set()) - {"null"})) or "null"
