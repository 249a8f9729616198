"""YAML that people write, read as JSON values that remember their lines."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import ReaderError

from crewline.protocol.errors import FileInvalid, Violation
from crewline.protocol.limits import JSON_DEPTH, YAML_BYTES, YAML_VALUES

Location = tuple[str | int, ...]

_TAG = "tag:yaml.org,2002:"


@dataclass(frozen=True)
class Document:
    source: str
    data: Any
    lines: Mapping[Location, int]

    def line(self, location: Sequence[str | int]) -> int:
        """The line of `location`, or of its nearest parent when the file leaves it out."""
        path = tuple(location)
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path, 1)

    def refuse(self, problems: Iterable[tuple[Sequence[str | int], str]]) -> FileInvalid:
        ordered = sorted(problems, key=lambda problem: self.line(problem[0]))
        return FileInvalid.of([Violation(f"{self.source}:{self.line(at)}", text) for at, text in ordered])


def load(text: str, source: str) -> Document:
    """Parse YAML 1.2. Keys and dates stay text. Raises FileInvalid, naming `source` and the line."""
    if len(text) > YAML_BYTES.value:
        raise YAML_BYTES.exceeded(source)
    yaml = YAML(typ="safe", pure=True)
    reader = _Reader(yaml, source)
    try:
        root = yaml.compose(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(part for part in (error.context, error.problem) if part)
        raise reader.refuse(mark.line + 1, f"not valid YAML: {problem}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise reader.refuse(line, f"the control character U+{error.character:04X} is not allowed") from None
    except (ValueError, OverflowError, AssertionError, KeyError):
        # The parser has no error of its own for these two.
        problem = "not valid YAML: an escape that is no character, or an unknown %YAML version"
        raise reader.refuse(yaml.reader.line + 1, problem) from None
    except RecursionError:
        raise JSON_DEPTH.exceeded(source) from None
    return Document(source, None if root is None else reader.read(root, ()), reader.lines)


class _Reader:
    def __init__(self, yaml: YAML, source: str) -> None:
        self._yaml = yaml
        self._source = source
        self._values = 0
        self.lines: dict[Location, int] = {}

    def refuse(self, line: int, description: str) -> FileInvalid:
        return FileInvalid.of([Violation(f"{self._source}:{line}", description)])

    def read(self, node: Node, location: Location) -> Any:
        # Aliases can make a small file endless or huge, so both limits count what they expand to.
        self._values += 1
        if self._values > YAML_VALUES.value:
            raise YAML_VALUES.exceeded(self._source)
        if len(location) > JSON_DEPTH.value:
            raise JSON_DEPTH.exceeded(self._source)
        line = self.lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, MappingNode):
            return self._mapping(node, location)
        if isinstance(node, SequenceNode):
            return [self.read(item, (*location, index)) for index, item in enumerate(node.value)]
        kind = str(node.tag).removeprefix(_TAG)
        if kind in ("str", "timestamp", "value", "merge"):
            return self._text(node.value, line)
        if kind not in ("null", "bool", "int", "float"):
            raise self.refuse(line, f"the tag {node.tag} is not supported; put the value in quotes")
        try:
            return self._yaml.constructor.construct_object(node)
        except (ValueError, LookupError):
            raise self.refuse(line, f"this is not a valid {kind}; put the value in quotes") from None

    def _text(self, text: str, line: int) -> str:
        """JSON, which is YAML too, writes an emoji as two escapes, and the parser leaves them apart."""
        try:
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise self.refuse(line, "a \\u escape here is half of a character; add the other half") from None

    def _mapping(self, node: MappingNode, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise self.refuse(line, "a key must be text; put a value that holds { or [ in quotes")
            key = self._text(key, line)
            if key in own:
                raise self.refuse(line, f"duplicate key {key!r}, first on line {self.lines[*location, key]}")
            if key_node.tag == f"{_TAG}merge":
                for parent in value.value if isinstance(value, SequenceNode) else [value]:
                    inherited = self.read(parent, (*location, key))
                    if not isinstance(inherited, dict):
                        raise self.refuse(line, "<< takes a mapping, or a list of them")
                    merged = inherited | merged
            else:
                self.lines[*location, key] = line
                own[key] = self.read(value, (*location, key))
        return merged | own
