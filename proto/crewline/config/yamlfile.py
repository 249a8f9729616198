"""YAML that people write, read as JSON values that remember their lines."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import ScalarEvent
from ruamel.yaml.nodes import MappingNode, ScalarNode
from ruamel.yaml.reader import ReaderError

from crewline.config import lookalikes
from crewline.config.lookalikes import INVISIBLE, QUOTES, SPACES
from crewline.protocol import spellings
from crewline.protocol.errors import FileInvalid, Violation
from crewline.protocol.limits import JSON_DEPTH, PAYLOAD, YAML_BYTES, YAML_VALUES

Location = tuple[str | int, ...]

_TAG = "tag:yaml.org,2002:"
_BLANK = f"[{SPACES}{INVISIBLE}]"
# Within unquoted text, these were most likely meant as YAML's own spaces and quotes.
_PASTED = re.compile(
    rf"""
    \A (?:[\w-]+:|-)? ({_BLANK})                           # as indentation, or after a key or a dash
    | ({_BLANK}) (?:\Z|\#)                                 # at the end, or before a comment
    | \A ([{QUOTES}]) (?:[^”»]*[{QUOTES}"']|[^{QUOTES}]*) \Z   # quotes around it, or cut off by a comma
    """,
    re.VERBOSE,
)
# The same, and tabs, in a file that could not be parsed: beside YAML's punctuation, or at either end of a line.
_ODD = f"[\t{SPACES}{INVISIBLE}{QUOTES}]"
_PASTED_IN_A_LINE = re.compile(rf"""(?m)(?:^ *-?|[:,\[\]{{}}"'|>] *)({_ODD})|({_ODD}) *(?:[#,\]}}]|\r?$)""")


@dataclass(frozen=True)
class Document:
    """A YAML file's data, with the line of each part, so that a refusal can point at it."""

    source: str
    data: Any
    text: str
    spellings: Mapping[Location, str]
    """The text of each number, truth value and null that JSON would write in another way."""
    pasted: Sequence[Violation]
    """Invisible characters and curly quotes that became part of a key or a value. Each refusal names them."""

    @cached_property
    def lines(self) -> Mapping[Location, int]:
        """Only a refusal needs these, and they take more memory than the data. So the text is read again."""
        return _read(self.text, self.source, with_lines=True)[1].lines

    def line(self, location: Sequence[str | int]) -> int:
        """The line of `location`, or of its nearest parent when the file leaves it out."""
        path = tuple(location)
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path, 1)

    def refuse(self, problems: Iterable[tuple[Sequence[str | int], str]]) -> FileInvalid:
        ordered = sorted(problems, key=lambda problem: self.line(problem[0]))
        found = [Violation(f"{self.source}:{self.line(at)}", text) for at, text in ordered]
        return FileInvalid.of([*self.pasted, *found])


@dataclass(slots=True)
class _Node:
    """What is needed of the parser's node, which takes five times the memory."""

    value: Any
    """Text, a list of nodes, or a list of pairs of them."""
    tag: str
    line: int
    start: int
    end: int = 0
    """Set for unquoted text that is not ASCII."""
    is_mapping: bool = False

    @property
    def start_mark(self) -> None:
        """The parser reads this of the first document when it refuses a second one, whose line is the one shown."""


class _NeedsLines(Exception):
    """The file has a fault, and was read without the lines to point at it."""


class _Composer(Composer):
    def compose_node(self, parent: Any, index: Any) -> Any:
        node = super().compose_node(parent, index)
        value, start = node.value, node.start_mark
        found = _Node(value, sys.intern(str(node.tag)), start.line + 1, start.index)
        if not isinstance(node, ScalarNode):
            found.is_mapping = isinstance(node, MappingNode)
        elif value.isascii():
            # Keys come again and again.
            found.value = sys.intern(value) if index is None else value
        elif not node.style:
            found.end = node.end_mark.index
        return found


class _LeanComposer(_Composer):
    """Gives plain text as it is, with no line. Most of a file's nodes are such."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        node = super().compose_node(parent, index)
        is_plain = isinstance(event, ScalarEvent) and event.ctag is None and node.tag == f"{_TAG}str"
        # The root stays a node, since the parser reads its `start_mark` when it refuses a second document.
        return node.value if is_plain and parent is not None and node.value.isascii() else node


def load(text: str, source: str) -> Document:
    """Parse YAML 1.2. Keys and dates stay text. Raises FileInvalid, naming `source` and the line."""
    if len(text) > YAML_BYTES.value:
        raise YAML_BYTES.exceeded(source)
    try:
        data, reader = _read(text, source, with_lines=False)
    except _NeedsLines:
        data, reader = _read(text, source, with_lines=True)
    return Document(source, data, text, reader.spellings, list(reader.pasted)[:20])


def _read(text: str, source: str, *, with_lines: bool) -> tuple[Any, _Reader]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _Composer if with_lines else _LeanComposer
    reader = _Reader(yaml, text, source, with_lines)
    try:
        root = yaml.compose(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(part for part in (error.context, error.problem) if part)
        line, problem = _pasted_cause(text, error) or (mark.line + 1, problem)
        raise reader.refuse(line, f"not valid YAML: {problem}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise reader.refuse(line, f"the control character U+{error.character:04X} is not allowed") from None
    except (ValueError, OverflowError, AssertionError, KeyError):
        # The parser has no error of its own for these two.
        problem = "not valid YAML: an escape that is no character, or an unknown %YAML version"
        raise reader.refuse(yaml.reader.line + 1, problem) from None
    except RecursionError:
        raise JSON_DEPTH.exceeded(source) from None
    try:
        return None if root is None else reader.read(root, (), _line_of(root)), reader
    except FileInvalid:
        if with_lines:
            raise
        raise _NeedsLines from None


def _line_of(node: _Node | str) -> int:
    return 0 if isinstance(node, str) else node.line


def _pasted_cause(text: str, error: MarkedYAMLError) -> tuple[int, str] | None:
    """A pasted look-alike character that caused this error.

    The parser often fails a line or two after it. It counts as the cause if retyping it helps.
    """
    mark = error.problem_mark or error.context_mark
    if text.startswith("\t", mark.index):
        return mark.line + 1, lookalikes.describe("\t")
    if text.startswith("```", mark.index):
        return mark.line + 1, "remove the ``` lines around it"
    line_end = text.find("\n", mark.index)
    suspects = list(_PASTED_IN_A_LINE.finditer(text, 0, len(text) if line_end < 0 else line_end))
    for suspect in reversed(suspects[-3:]):
        position = suspect.start(suspect.lastindex or 0)
        start = text.rfind("\n", 0, position) + 1
        line, newline, rest = text[start:].partition("\n")
        if _error_of(text[:start] + lookalikes.retyped(line) + newline + rest) != (mark.line, error.problem):
            return text.count("\n", 0, position) + 1, lookalikes.describe(text[position])
    return None


def _error_of(text: str) -> tuple[int, str] | None:
    try:
        YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        return (error.problem_mark or error.context_mark).line, error.problem
    except (ValueError, OverflowError, AssertionError, KeyError, RecursionError):
        pass  # A fault further on.
    return None


class _Reader:
    """Turns the parser's nodes into JSON values, within the limits on size and depth."""

    def __init__(self, yaml: YAML, text: str, source: str, with_lines: bool) -> None:
        self._yaml = yaml
        self._with_lines = with_lines
        self._file = text
        self._source = source
        self._values = 0
        self._characters = 0
        self.lines: dict[Location, int] = {}
        self.spellings: dict[Location, str] = {}
        self.pasted: dict[Violation, None] = {}

    def refuse(self, line: int, description: str) -> FileInvalid:
        return FileInvalid.of([Violation(f"{self._source}:{line}", description)])

    def read(self, node: _Node | str, location: Location, line: int) -> Any:
        """`line` is that of the value's key, if it has one."""
        self._count(len(location))
        if self._with_lines:
            self.lines[location] = line
        if isinstance(node, str):
            return self._text(node, line)
        if self._file.startswith("! ", node.start):
            raise self.refuse(line, "YAML drops a leading `!`; write ${{ !x }}, or put text in quotes")
        if node.is_mapping:
            found = {}
            for key, (key_line, value) in self._entries(node, len(location)).items():
                found[key] = self.read(value, (*location, key), key_line)
            return found
        if isinstance(node.value, list):
            return [
                self.read(item, (*location, index), _line_of(item)) for index, item in enumerate(node.value)
            ]
        kind = node.tag.removeprefix(_TAG)
        if kind in ("str", "timestamp", "value", "merge"):
            return self._text(node, line)
        if kind not in ("null", "bool", "int", "float"):
            raise self.refuse(line, f"the tag {node.tag} is not supported; put the value in quotes")
        return self._constant(node, kind, location, line)

    def _count(self, depth: int) -> None:
        # Aliases can make a small file endless or huge, so both limits count what they expand to.
        self._values += 1
        if self._values > YAML_VALUES.value:
            raise YAML_VALUES.exceeded(self._source)
        if depth > JSON_DEPTH.value:
            raise JSON_DEPTH.exceeded(self._source)

    def _constant(self, node: _Node, kind: str, location: Location, line: int) -> Any:
        try:
            value = self._yaml.constructor.construct_object(ScalarNode(node.tag, node.value))
            if kind == "float" and (problem := spellings.loss(value, node.value)):
                raise self.refuse(line, problem)
            if node.value != json.dumps(value):
                self.spellings[location] = node.value
        except (ValueError, LookupError, ArithmeticError):
            raise self.refuse(line, f"this is not a valid {kind}; put the value in quotes") from None
        return value

    def _text(self, node: _Node | str, line: int) -> str:
        text: str = node if isinstance(node, str) else node.value
        self._characters += len(text)
        PAYLOAD.check(self._characters, f"{self._source}, with its aliases expanded,")
        if isinstance(node, str) or text.isascii():
            return text
        if node.end and (found := _PASTED.search(text)):
            character = found[found.lastindex or 0]
            typed = self._file[node.start : node.end]
            where = node.line + typed.partition(character)[0].count("\n")
            problem = f"{lookalikes.describe(character)}, or put the text in straight quotes to keep it"
            self.pasted[Violation(f"{self._source}:{where}", problem)] = None
        try:
            # JSON, which is YAML too, writes an emoji as two escapes, and the parser leaves them apart.
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise self.refuse(line, "a \\u escape here is half of a character; add the other half") from None

    def _entries(self, node: _Node, depth: int) -> dict[str, tuple[int, _Node]]:
        """The line and the value of each key, with those that `<<` brings in."""
        own: dict[str, tuple[int, _Node]] = {}
        merged: dict[str, tuple[int, _Node]] = {}
        for key_node, value in node.value:
            line, is_plain = _line_of(key_node), isinstance(key_node, str)
            if not (is_plain or isinstance(key_node.value, str)):
                raise self.refuse(line, "a key must be text; put a value that holds { or [ in quotes")
            key = self._text(key_node, line)
            if key in own:
                raise self.refuse(line, f"duplicate key {key!r}, first on line {own[key][0]}")
            if is_plain or key_node.tag != f"{_TAG}merge":
                own[key] = line, value
                continue
            is_list = isinstance(value, _Node) and isinstance(value.value, list) and not value.is_mapping
            for parent in value.value if is_list else [value]:
                if isinstance(parent, str) or not parent.is_mapping:
                    raise self.refuse(line, "<< takes a mapping, or a list of them")
                self._values += len(parent.value)
                self._count(depth + 1)
                merged = self._entries(parent, depth + 1) | merged
        return merged | own
