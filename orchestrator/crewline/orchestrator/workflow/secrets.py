"""A run's secrets, and masking them in what the API shows of it.

A value is secret if its schema says so. So is an input that `with` hands to a secret parameter, to a child workflow's
secret input, or to a skill whose schema is not known. A secret is masked wherever else it appears, also within text.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from crewline.config.yamlfile import Location
from crewline.evaluation import expressions
from crewline.evaluation.expressions import Expression
from crewline.evaluation.syntax import Reference, Tree
from crewline.orchestrator.workflow.definition import Node, Workflow
from crewline.orchestrator.workflow.schemas import Schema, shared
from crewline.orchestrator.workflow.secret_parts import AnyOf, Parts, Within
from crewline.protocol.masking import MASK
from crewline.protocol.payloads import JsonObject
from crewline.protocol.secret_texts import SecretTexts, as_text

SchemaOf = Callable[[str], Schema | None]
"""The input schema of "agent/skill", or None if it is not known."""


class Secrets(SecretTexts):
    """Also masks the values that a schema marks as secret."""

    def parameters(self, schema: Schema, parameters: Any) -> Any:
        """A skill's parameters, with its own secrets and these masked."""
        found = list(_secret_leaves(_parts_of(schema), parameters))
        return Secrets(_texts(found), self).value(_masked_at(parameters, found))


class SecretInputs:
    """Works out which parts of a workflow's inputs are secret, whatever their values."""

    def __init__(
        self, schema_of: SchemaOf, children: Mapping[str, Workflow], unknown: Parts = Parts.ALL
    ) -> None:
        """`unknown` is what counts as secret for a skill or a workflow that is not known."""
        self._unknown = unknown
        self._schema_of = schema_of
        self._children = children
        self._of_children: dict[str, Parts] = {}

    def of(self, workflow: Workflow) -> Parts:
        found: dict[tuple[_Path, Parts], None] = {}
        for parameters, items, taken in self.handed_over(workflow):
            for reference, parts in _flows(parameters, taken or self._unknown):
                found |= dict.fromkeys(_reached(reference, parts, items))
        return AnyOf(
            [_parts_of(shared(workflow.input_schema())), *(Within(path, parts) for path, parts in found)]
        )

    def handed_over(self, workflow: Workflow) -> Iterator[tuple[Any, Any, Parts | None]]:
        """Each `with`, its step's `for_each`, and the secret parts of what takes it, if those are known."""
        for location, call in workflow.calls():
            schema = self._schema_of(call.skill)
            items = workflow.steps[str(location[1])].for_each if location[0] == "steps" else None
            yield call.parameters, items, _parts_of(schema) if schema else None
        for node in workflow.child_steps().values():
            yield node.parameters, node.for_each, self._of_child(node.workflow)

    def _of_child(self, name: str) -> Parts | None:
        if name in self._children and name not in self._of_children:
            self._of_children[name] = self.of(self._children[name])
        return self._of_children.get(name)


class RunSecrets(Secrets):
    """The secrets among a run's inputs, those that its workflow writes out, and `more`."""

    def __init__(
        self,
        workflow: Workflow,
        inputs: JsonObject,
        schema_of: SchemaOf,
        more: Iterable[str] = (),
        children: Mapping[str, Workflow] | None = None,
    ) -> None:
        secret_inputs = SecretInputs(schema_of, children or {})
        self._inputs = inputs
        self._found = list(_secret_leaves(secret_inputs.of(workflow), inputs))
        written = [
            text
            for parameters, _, taken in secret_inputs.handed_over(workflow)
            for text in _texts(_secret_leaves(taken or Parts.NONE, parameters))
            if expressions.OPEN not in text
        ]
        super().__init__([*_texts(self._found), *written, *more])

    def inputs(self) -> JsonObject:
        return dict(self.value(_masked_at(self._inputs, self._found)))


class LabelledInputs:
    """Follows a step's `with` into the labels of its child workflow, and of that one's children."""

    def __init__(self, children: Mapping[str, Workflow]) -> None:
        self._children = children
        self._read: dict[str, list[Reference]] = {}

    def sources(self, node: Node) -> list[Any]:
        """The values of the step that a label may come to show."""
        read = [x for x in self._read_by_labels(node.workflow) if x[:1] == ("inputs",)]
        if isinstance(node.parameters, dict):
            found = [
                value for key, value in node.parameters.items() if any(x[1:2] in ((), (key,)) for x in read)
            ]
        else:
            found = [node.parameters] if read else []
        return [found, node.for_each] if expressions.uses_item(found) else found

    def _read_by_labels(self, name: str) -> list[Reference]:
        if name not in self._read and (child := self._children.get(name)):
            passed_on = [self.sources(node) for node in child.child_steps().values()]
            self._read[name] = list(set(expressions.references([child.labels, passed_on])))
        return self._read.get(name, [])


def reads_a_secret(template: Any, secret_inputs: Parts) -> bool:
    for reference in expressions.references(template):
        if reference[:1] == ("inputs",):
            parts = secret_inputs
            for key in reference[1:]:
                parts = parts.member(key)
            if parts.has_secrets:
                return True
    return False


def has_secrets(schema: Schema) -> bool:
    return _parts_of(schema).has_secrets


def find(schema: Schema, value: Any) -> list[str]:
    """The texts and numbers in `value` that its schema marks as secret."""
    return _texts(_secret_leaves(_parts_of(schema), value))


_Leaf = tuple[Location, Any]
_Path = tuple[str | None, ...]


@lru_cache(maxsize=1024)
def _parts_of(schema: Schema) -> Parts:
    return Parts.of(schema.document)


def _members(value: Any) -> Iterable[tuple[Any, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


def _secret_leaves(parts: Parts, value: Any, location: Location = ()) -> Iterator[_Leaf]:
    if not parts.has_secrets:
        return
    if isinstance(value, dict | list):
        for key, item in _members(value):
            yield from _secret_leaves(parts.member(key), item, (*location, key))
    elif parts.is_secret and value is not None:
        yield location, value


def _masked_at(value: Any, leaves: list[_Leaf]) -> Any:
    locations = {location for location, _ in leaves}

    def copy(part: Any, location: Location) -> Any:
        if not isinstance(part, dict | list):
            return MASK if location in locations else part
        members = {key: copy(item, (*location, key)) for key, item in _members(part)}
        return members if isinstance(part, dict) else list(members.values())

    return copy(value, ()) if leaves else value


def _texts(leaves: Iterable[_Leaf]) -> list[str]:
    return [as_text(value) for _, value in leaves if not isinstance(value, bool)]


def _flows(template: Any, parts: Parts) -> Iterator[tuple[Reference, Parts]]:
    """What a template reads into its secret parts, each with the parts of it that end up secret."""
    if not parts.has_secrets:
        return
    for key, item in _members(template):
        yield from _flows(item, parts.member(key))
    if not isinstance(template, str) or expressions.OPEN not in template:
        return
    match expressions.split(template):
        case [Expression() as only] if _is_path(only.tree):
            yield only.references[0], parts
        case pieces if parts.is_secret or len(pieces) == 1:
            # Which part goes where cannot be told without evaluating, so all that it reads counts.
            yield from ((reference, Parts.ALL) for reference in expressions.references(template))


def _is_path(tree: Tree) -> bool:
    return tree["type"] == "field" or (
        tree["type"] == "subexpression" and all(map(_is_path, tree["children"]))
    )


def _reached(reference: Reference, parts: Parts, items: Any) -> Iterator[tuple[_Path, Parts]]:
    """The paths into the inputs that a reference brings into secret parts. `items` is the step's `for_each`."""
    if reference[:1] in ((), ("inputs",)):
        yield reference[1:], parts
    elif reference[0] == "item":
        for source, within in _flows(items, Within((None, *reference[1:]), parts)):
            yield from _reached(source, within, None)
