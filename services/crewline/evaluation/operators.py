"""Evaluates a parsed expression: JMESPath, with one rule of truth, and no comparison that is false by mistake."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from crewline.evaluation import computing, syntax
from crewline.evaluation.meter import Meter
from crewline.evaluation.syntax import Reference, Tree
from crewline.protocol import spellings
from crewline.protocol.states import State

_ORDERINGS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)")
_MEANT_AS_FALSE = {"false", "no", "off", "0"}
_VERSION = re.compile(r"v?([0-9]{1,9}(?:\.[0-9]{1,9}){1,5})")
_MAX_ELEMENTS_ON_THE_LOOP = 20_000
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def type_of(value: Any) -> str:
    return _TYPES.get(type(value)) or ("number" if isinstance(value, spellings.Spelled) else "null")


def is_true(value: Any) -> bool:
    """Whether a value counts as true. False, null, 0, and empty text, lists and mappings do not."""
    # The length is checked first, so that a large text is not copied in lower case.
    if isinstance(value, str) and len(value) < 6 and value.lower() in _MEANT_AS_FALSE:
        raise ValueError(
            f"the text {value!r} is neither true nor false; compare it, as in x != {value!r}, "
            "or give a boolean (on the command line, --context KEY:=false)"
        )
    return bool(value)


def lacks_a_result(references: Iterable[Reference], scope: Mapping[str, Any]) -> bool:
    """Whether a null comes from a step that was skipped or failed, and from no step that gave one."""
    found = False
    for reference in references:
        match reference:
            case ("steps", name, "result", *path) if name in scope["steps"]:
                step = scope["steps"][name]
                value = step["result"]
                for key in path:
                    value = value.get(key) if isinstance(value, dict) else None
                if value is None and step["state"] == State.COMPLETED.value and not step["skipped"]:
                    return False
                found = found or value is None
    return found


def _equal(left: Any, right: Any) -> bool:
    if type_of(left) == type_of(right):
        return bool(left == right)
    text, other = (left, right) if isinstance(left, str) else (right, left)
    if isinstance(text, str):
        if type_of(other) == "number" and _NUMBER.fullmatch(text):
            raise ValueError("a number never equals text; use to_number() or to_string(), or write it as `3`")
        if type_of(other) == "boolean" and text.lower() in ("true", "false"):
            raise ValueError("a boolean never equals text; use to_string(), or write true or false unquoted")
    return False


def _version(value: Any) -> tuple[int, ...]:
    """The numbers of a text such as '1.10.0'. Empty for any other value."""
    found = _VERSION.fullmatch(value) if isinstance(value, str) else None
    return tuple(map(int, found[1].split("."))) if found else ()


class _Functions(Functions):
    """JMESPath's functions, with three changed to follow Crewline's rules and limits."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    @signature({"types": ["array", "string"]}, {"types": []})
    def _func_contains(self, subject: Any, search: Any) -> bool:
        if isinstance(subject, str):
            return search in subject
        if isinstance(search, str) and search in subject:
            return True
        return any(_equal(element, search) for element in subject)

    @signature({"types": ["string"]}, {"types": ["array-string"]})
    def _func_join(self, separator: str, texts: list[str]) -> str:
        self._meter.charge(len(separator) * len(texts))
        return separator.join(texts)

    @signature({"types": []})
    def _func_to_string(self, value: Any) -> str:
        return value if isinstance(value, str) else spellings.dump(value)


class Interpreter(TreeInterpreter):
    """Evaluates one expression. Raises ValueError or one of JMESPath's errors for an operation that makes no sense."""

    def __init__(self, scope: Mapping[str, Any], meter: Meter) -> None:
        self._library = _Functions(meter)
        super().__init__(Options(custom_functions=self._library))
        self._scope = scope
        self._meter = meter
        self._open_filters = 0
        self._shadowed: set[str] = set()
        """The workflow's names that are hidden, because an element of the list being filtered has a key of that
        name.
        """
        self._has_read_outer_name = False

    def visit(self, node: Any, value: Any) -> Any:
        """Evaluate a node. Operations that can give more data than they were given are charged to the meter."""
        self._meter.timer.check()
        kind = node["type"]
        found = getattr(self, f"visit_{kind}")(node, value)
        may_copy = kind in ("multi_select_list", "multi_select_dict", "literal")
        if kind == "function_expression" and self._has_read_outer_name:
            # Within a projection, it may give a whole input for each element. A filter keeps nothing.
            may_copy = node["value"] == "map" or not self._open_filters
        if may_copy:
            self._meter.charge_copy(found)
        elif isinstance(found, list) and len(found) > _MAX_ELEMENTS_ON_THE_LOOP:
            # A function would loop over this long list without checking the timer.
            computing.expect_slow()
        return found

    def holds(self, node: Tree, value: Any) -> bool:
        """Evaluate as a condition."""
        return is_true(self._deciding_value(node, value))

    def _deciding_value(self, node: Any, value: Any) -> Any:
        if node["type"] not in ("or_expression", "and_expression"):
            return self.visit(node, value)
        left, right = node["children"]
        found = self._deciding_value(left, value)
        is_decided = is_true(found) == (node["type"] == "or_expression")
        return found if is_decided else self._deciding_value(right, value)

    def visit_not_expression(self, node: Any, value: Any) -> Any:
        return not self.holds(node["children"][0], value)

    def visit_and_expression(self, node: Any, value: Any) -> Any:
        left, right = node["children"]
        found = self._deciding_value(left, value)
        if is_true(found):
            return self.visit(right, value)
        # False in place of 0, which `||` would keep: `count && 'some' || 'none'`.
        return False if found == 0 else found

    def visit_or_expression(self, node: Any, value: Any) -> Any:
        """Outside a condition, `||` gives a default. A count of 0 needs none."""
        left, right = node["children"]
        if found := self.visit(left, value):
            return found
        default = self.visit(right, value)
        return found if type_of(found) == "number" and default is not True else default

    def visit_filter_projection(self, node: Any, value: Any) -> Any:
        source, projected, condition = node["children"]
        elements = self.visit(source, value)
        if not isinstance(elements, list):
            return None
        self._open_filters += 1
        outside = self._shadowed
        self._shadowed = outside | {
            x for x in self._scope if any(isinstance(e, dict) and x in e for e in elements)
        }
        kept = [element for element in elements if self.holds(condition, element)]
        self._open_filters -= 1
        found = [self.visit(projected, element) for element in kept]
        self._shadowed = outside
        return [x for x in found if x is not None]

    def visit_field(self, node: Any, value: Any) -> Any:
        if isinstance(value, dict) and node["value"] in value:
            return value[node["value"]]
        if not node.get("outer") or node["value"] in self._shadowed:
            return None
        self._has_read_outer_name = True
        return self._scope.get(node["value"])

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        if node["value"] == "contains" and len(node["children"]) == 2:
            first, second = node["children"]
            subject, search = self.visit(first, value), self.visit(second, value)
            if search is None and isinstance(subject, list):
                _check_not_meant_as_text(second, first, subject)
            return self._library.call_function("contains", [subject, search])
        return super().visit_function_expression(node, value)

    def visit_comparator(self, node: Any, value: Any) -> Any:
        first, second = node["children"]
        left, right = self.visit(first, value), self.visit(second, value)
        if node["value"] in ("eq", "ne"):
            if left is None:
                _check_not_meant_as_text(first, second, [right])
            elif right is None:
                _check_not_meant_as_text(second, first, [left])
            return _equal(left, right) == (node["value"] == "eq")
        if left is None or right is None:
            self._check_may_be_null(first if left is None else second)
            return None
        if type_of(left) != type_of(right) or type_of(left) not in ("number", "string"):
            raise ValueError(
                f"{type_of(left)} and {type_of(right)} have no order; try to_number() or length()"
            )
        compare = _ORDERINGS[node["value"]]
        are_numerals = isinstance(left, str) and _NUMBER.fullmatch(left) and _NUMBER.fullmatch(right)
        if are_numerals and compare(left, right) != compare(Decimal(left), Decimal(right)):
            raise ValueError("as text, '10' comes before '9'; use to_number() on both sides")
        versions = [_version(x) for x in (left, right)]
        if all(versions) and not are_numerals and compare(left, right) != compare(*versions):
            raise ValueError(
                "as text, the version '1.10.0' comes before '1.9.0'; compare versions in a skill"
            )
        return compare(left, right)

    def _check_may_be_null(self, operand: Tree) -> None:
        """An element may lack what its filter compares, and a skipped step has no result. Neither matches."""
        read = list(syntax.inner_references(operand, inside=True))
        if self._open_filters and all(name in self._shadowed or name not in self._scope for name, *_ in read):
            return
        if not lacks_a_result(read, self._scope):
            raise ValueError("null has no order; check the name, or test it first: x != null && x > `0`")


def _check_not_meant_as_text(missing: Tree, other: Tree, its_values: list[Any]) -> None:
    """In `[?state == done]`, `done` is a key that the element lacks, so the filter would drop what it is for."""
    is_spelt_out = other["type"] in ("literal", "multi_select_list")
    if missing["type"] == "field" and not is_spelt_out and (name := missing["value"]) in its_values:
        raise ValueError(f"{name} is read as a key; text goes in single quotes: '{name}'")
