"""Specs as YAML files."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from crewline.agents.shared.spec.checks import problems
from crewline.agents.shared.spec.fields import FieldSpec
from crewline.agents.shared.spec.model import Entity, Problem, Rule, Spec
from crewline.config import yamlfile
from crewline.files import textfiles
from crewline.protocol.errors import ParameterInvalid, suggest
from crewline.protocol.limits import YAML_BYTES

SPEC_PATH = "design/spec.yaml"

_MAX_SHOWN = 20
_WORDING = {
    "missing": "is missing",
    "model_type": "must be a mapping of `key: value` lines",
    "dict_type": "must be a mapping of `key: value` lines",
    "string_type": "must be text; put a number or a truth value in quotes",
    "bool_type": "must be true or false",
    "list_type": "must be a list, such as [a, b]",
}
_UNIONS = {"min": "must be a number", "max": "must be a number", "default": "must be one plain value"}


def parse_spec(text: str, source: str) -> Spec:
    """Raises FileInvalid, which names `source` and the line of each fault."""
    document = yamlfile.load(text, source)
    if not isinstance(document.data, dict):
        raise document.refuse([((), "a spec is a mapping with `name` and `entities`")])
    try:
        spec = Spec.model_validate(document.data)
    except ValidationError as error:
        found = list(dict.fromkeys(_explain(error)))
    else:
        if not (found := list(problems(spec))):
            return spec
    raise document.refuse((at, f"{'.'.join(map(str, at))}: {fault}") for at, fault in found[:_MAX_SHOWN])


def read_spec(workspace: Path) -> Spec:
    """The spec that Designer left in a workspace."""
    if not (workspace / SPEC_PATH).is_file():
        raise ParameterInvalid(f"there is no {SPEC_PATH}", suggested_fix="Run designer/design first.")
    return parse_spec(spec_text(workspace), SPEC_PATH)


def spec_text(workspace: Path) -> str:
    return textfiles.read(workspace / SPEC_PATH, YAML_BYTES, SPEC_PATH)


def dump_spec(spec: Spec) -> str:
    """YAML that `parse_spec` reads back as the same spec, with one line for each field."""
    data = spec.model_dump(exclude_defaults=True)
    for entity in data["entities"].values():
        entity["fields"] = {key: _inline(field) for key, field in entity["fields"].items()}
        if "primary_key" in entity:
            entity["primary_key"] = _inline(entity["primary_key"])
        if "rules" in entity:
            entity["rules"] = [_inline(rule) for rule in entity["rules"]]
    yaml = YAML()
    yaml.width = 100_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    output = io.StringIO()
    yaml.dump(data, output)
    return output.getvalue()


def _inline(value: object) -> object:
    # The emitter leaves text such as "? x" bare between brackets, where it means something else.
    if isinstance(value, str) and not re.fullmatch(r"\w[\w -]*", value):
        return DoubleQuotedScalarString(value)
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap({_inline(key): _inline(item) for key, item in value.items()})
    elif isinstance(value, list):
        node = CommentedSeq(map(_inline, value))
    else:
        return value
    node.fa.set_flow_style()
    return node


def _explain(error: ValidationError) -> Iterator[Problem]:
    for item in error.errors():
        at = tuple(part for part in item["loc"] if part != "[key]")
        if item["type"] == "extra_forbidden":
            yield at, f"unknown key{suggest(str(at[-1]), _part_at(at).model_fields)}"
        elif item["input"] is None:
            yield at, "has no value"
        elif len(at) == 6 and at[2] == "fields" and at[4] in _UNIONS:
            yield at[:5], _UNIONS[str(at[4])]
        else:
            yield at, _WORDING.get(item["type"], item["msg"].removeprefix("Value error, "))


def _part_at(key: yamlfile.Location) -> type[BaseModel]:
    if len(key) <= 3:
        return Spec if len(key) == 1 else Entity
    return FieldSpec if key[2] == "fields" else Rule
