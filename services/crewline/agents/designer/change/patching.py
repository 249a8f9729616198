"""Rewrites YAML text to hold new data, and leaves every other character as it was.

A round trip through a YAML library would indent the whole file its own way, and drop the comment that
follows a removed key.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from crewline.agents.shared.spec.rendering import quoted
from crewline.config import yamlfile
from crewline.config.yamlfile import Location
from crewline.protocol.errors import FileInvalid, ParameterInvalid

_ALIAS = re.compile(r"[^*]*\*[^\s,\]}]+")
_NOT_TEXT = re.compile(r"null|true|false|yes|no|on|off", re.IGNORECASE)


def patched(text: str, data: Any, renamed: Mapping[Location, str], source: str) -> str:
    """`renamed` gives the earlier key for the place of each key that has a new name."""
    old, root = yamlfile.load(text, source).data, YAML(typ="safe", pure=True).compose(text)
    patch = _Patch(text, renamed, [])
    patch.change(root, old, data, ())
    pieces, done = [], 0
    for start, end, new in sorted(patch.edits, key=lambda edit: edit[:2]):
        pieces += [text[done:start], new]
        done = max(done, end)
    text = "".join(pieces) + text[done:]
    try:
        if yamlfile.load(text, source).data == data:
            return text
    except FileInvalid:
        pass
    raise ParameterInvalid(
        f"{source} shares that part through an anchor, or lays it out in a way that a sentence cannot edit",
        suggested_fix="Edit it by hand, and run the command without a sentence.",
    )


def flow(value: Any) -> str:
    """A value as YAML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    return (
        value
        if re.fullmatch(r"[^\W\d]\w*([ .-]\w+)*", value) and not _NOT_TEXT.fullmatch(value)
        else quoted(value)
    )


@dataclass
class _Patch:
    """Compares old and new data along the YAML tree, and collects the edits of the text that cover the difference."""

    text: str
    renamed: Mapping[Location, str]
    # Each replaces a span of the text. Those at one place keep their order.
    edits: list[tuple[int, int, str]]

    def change(self, node: Node, old: Any, new: Any, at: Location) -> None:
        if old == new:
            return
        if isinstance(node, MappingNode) and isinstance(new, dict) and new and node.value:
            self._mapping(node, old, new, at)
        elif isinstance(node, SequenceNode) and isinstance(new, list) and len(old) == len(new):
            for index, item in enumerate(node.value):
                self.change(item, old[index], new[index], (*at, index))
        elif isinstance(node, SequenceNode) and not node.flow_style and isinstance(new, list):
            self._block_list(node, old, new)
        else:
            self.edits.append((node.start_mark.index, self._end(node), flow(new)))

    def _mapping(self, node: MappingNode, old: dict[str, Any], new: dict[str, Any], at: Location) -> None:
        now = {key: key for key in new if (*at, key) not in self.renamed}
        now |= {self.renamed[*at, key]: key for key in new if (*at, key) in self.renamed}
        kept = [pair for pair in node.value if pair[0].value in now or pair[0].value == "<<"]
        for key, value in (pair for pair in kept if pair[0].value in now):
            name = now[key.value]
            if name != key.value:
                self.edits.append((key.start_mark.index, key.end_mark.index, flow(name)))
            is_own_text = key.end_mark.index < value.start_mark.index < value.end_mark.index
            if is_own_text:
                self.change(value, old[key.value], new[name], (*at, name))
            elif old[key.value] != new[name]:
                self.edits.append((key.end_mark.index, self._pair_end(key, value), f": {flow(new[name])}"))
        written = {key.value for key, _ in node.value}
        # A new key may have the name that a renamed one has left.
        placed = {
            name for key, name in now.items() if key in written or (key in old and old[key] == new[name])
        }
        added = {name: value for name, value in new.items() if name not in placed}
        if node.flow_style:
            self._flow_pairs(node, kept, added)
        else:
            self._block_pairs(node, kept, added, at)

    def _flow_pairs(self, node: MappingNode, kept: list[Any], added: dict[str, Any]) -> None:
        end = self._pair_end(*kept[-1]) if kept else node.value[0][0].start_mark.index
        for pair, following in zip(node.value, node.value[1:], strict=False):
            if pair not in kept and pair[0].start_mark.index < end:
                self.edits.append((pair[0].start_mark.index, following[0].start_mark.index, ""))
        more = f"{', ' * bool(kept)}{flow(added)[1:-1]}" if added else ""
        self.edits.append((end, self._pair_end(*node.value[-1]), more))

    def _block_pairs(self, node: MappingNode, kept: list[Any], added: dict[str, Any], at: Location) -> None:
        for key, value in (pair for pair in node.value if pair not in kept):
            self._remove_lines(key.start_mark.index, self._pair_end(key, value))
        indent = node.value[0][0].start_mark.column
        step = indent // len(at) if at else 2
        lines = {key: _block(key, value, (*at, key), indent, step or 2) for key, value in added.items()}
        if "was" in lines:
            self._insert(
                self._line_end(self.text.rfind("\n", 0, node.value[0][0].start_mark.index)), lines.pop("was")
            )
        self._insert(self._line_end(self._end(node)), [line for block in lines.values() for line in block])

    def _block_list(self, node: SequenceNode, old: list[Any], new: list[Any]) -> None:
        for item, value in zip(node.value, old, strict=True):
            if value not in new:
                self._remove_lines(item.start_mark.index, self._end(item))
        margin = " " * node.start_mark.column
        self._insert(self._line_end(self._end(node)), [f"{margin}- {flow(x)}" for x in new if x not in old])

    def _insert(self, line_end: int, lines: list[str]) -> None:
        self.edits.append((line_end, line_end, "".join(f"\n{line}" for line in lines)))

    def _remove_lines(self, start: int, end: int) -> None:
        self.edits.append((max(self.text.rfind("\n", 0, start), 0), self._line_end(end), ""))

    def _line_end(self, index: int) -> int:
        found = self.text.find("\n", index)
        return len(self.text) if found < 0 else found

    def _pair_end(self, key: Node, value: Node) -> int:
        after: int = key.end_mark.index
        if value.start_mark.index < after and (alias := _ALIAS.match(self.text, after)):
            return alias.end()
        if value.start_mark.index == value.end_mark.index:
            return after + self.text.startswith(":", after)
        return self._end(value)

    def _end(self, node: Node) -> int:
        """Where its own text ends. A block's mark runs on over the comments after it."""
        if isinstance(node, MappingNode) and not node.flow_style:
            return self._pair_end(*node.value[-1])
        if isinstance(node, SequenceNode) and not node.flow_style:
            return self._end(node.value[-1])
        start: int = node.start_mark.index
        return start + len(self.text[start : node.end_mark.index].rstrip())


def _block(key: str, value: Any, at: Location, indent: int, step: int) -> list[str]:
    """As `dump_spec` lays a spec out: one line for each field and rule."""
    head = f"{' ' * indent}{flow(key)}:"
    if isinstance(value, dict) and len(at) < 4:
        return [
            head,
            *(
                x
                for name, item in value.items()
                for x in _block(name, item, (*at, name), indent + step, step)
            ),
        ]
    if key == "rules" and len(at) == 3:
        return [head, *(f"{' ' * (indent + step)}- {flow(rule)}" for rule in value)]
    return [f"{head} {flow(value)}"]
