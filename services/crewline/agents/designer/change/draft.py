"""A spec's data while it is being edited. A rename or a removal also updates whatever refers to that part."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from crewline.agents.designer.nouns import title
from crewline.agents.designer.wishes import Report
from crewline.agents.shared.spec import FieldSpec, Spec
from crewline.agents.shared.spec.formulas import NAME, unbracketed
from crewline.config.yamlfile import Location

Data = dict[str, Any]
# An entity, and one of its fields or None for the entity itself.
Target = tuple[str, str | None]

_TERM = re.compile(rf"(?i:(sum|count))\s*\(\s*({NAME})\s*(?:\.\s*({NAME})\s*)?\)|({NAME})")
_LISTS = ("unique", "ordered", "index", "reference")


class Unclear(Exception):
    """A part of the sentence cannot be done, for the reason given."""


class AlreadyDone(Unclear):
    """The app already is as this part asks. It is reported, and the other parts go ahead."""


@dataclass
class SpecDraft:
    """The spec as plain YAML data, with the report of the edits so far. It may be invalid between edits."""

    data: Data
    # The spec that the app was last generated from: only its names are worth a `was`.
    applied: Spec
    report: Report = field(default_factory=Report)
    # The earlier name of each renamed key, by its new place, so that the file can be patched where it stands.
    renamed: dict[Location, str] = field(default_factory=dict)
    # The fields that were added last, which "it" and "them" stand for.
    added: list[tuple[str, str]] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.applied.type

    @property
    def entities(self) -> Data:
        found: Data = self.data["entities"]
        return found

    def fields(self, entity: str) -> dict[str, FieldSpec]:
        return {name: FieldSpec.model_validate(x) for name, x in self.entities[entity]["fields"].items()}

    def settings(self, entity: str, name: str) -> Data:
        """A field's keys, to edit. `notes: text` is spelt out."""
        fields = self.entities[entity]["fields"]
        if not isinstance(fields[name], dict):
            fields[name] = {"type": fields[name]} if fields[name] else {}
        found: Data = fields[name]
        return found

    def copy(self) -> SpecDraft:
        data, report = copy.deepcopy((self.data, self.report))
        return SpecDraft(data, self.applied, report, dict(self.renamed), list(self.added))

    @contextmanager
    def unless_already_done(self) -> Iterator[None]:
        try:
            yield
        except AlreadyDone as error:
            self.report.assumed.append(str(error))

    def rename_entity(self, old: str, new: str) -> None:
        self._update_mentions((old, None), new)
        entity = self.entities[old]
        self.data["entities"] = {new if key == old else key: x for key, x in self.entities.items()}
        inner = {at: key for at, key in self.renamed.items() if at[1] == old}
        self.renamed = {at: key for at, key in self.renamed.items() if at not in inner}
        self.renamed |= {("entities", new): old} | {("entities", new, *at[2:]): x for at, x in inner.items()}
        for key in ("label", "plural"):
            entity.pop(key, None)
        if old in self.applied.entities:
            entity["was"] = old

    def rename_field(self, entity: str, old: str, new: str) -> None:
        self._update_mentions((entity, old), new)
        settings, data = self.settings(entity, old), self.entities[entity]
        data["fields"] = {new if key == old else key: x for key, x in data["fields"].items()}
        self.renamed["entities", entity, "fields", new] = self.renamed.pop(
            ("entities", entity, "fields", old), old
        )
        settings.pop("label", None)
        before = self.applied.entities.get(entity) or self.applied.entities.get(data.get("was", ""))
        if before and old in before.fields:
            settings["was"] = old

    def remove_entity(self, key: str) -> None:
        del self.entities[key]
        self._update_mentions((key, None), None)

    def remove_field(self, entity: str, name: str) -> None:
        data = self.entities[entity]
        if name in data.get("primary_key", ()):
            raise Unclear(f"{name} is part of the key of {title(entity)}")
        if len(data["fields"]) == 1:
            raise Unclear(f"{title(entity)} would have no field left")
        del data["fields"][name]
        self._update_mentions((entity, name), None)

    def _update_mentions(self, target: Target, new: str | None) -> None:
        """Give each mention of `target` the new name, or without one remove what needs it."""
        for entity, name, holder, key, renamed in list(self._mentions(target, new or "")):
            if new:
                holder[key] = renamed
            elif entity in self.entities:
                self._drop_mention(entity, name, holder, key, target[1] or title(target[0]))

    def _drop_mention(self, entity: str, name: str | None, holder: Data, key: str, gone: str) -> None:
        data, assumed = self.entities[entity], self.report.assumed
        if holder is data:
            data.pop(key, None)
        elif name is None:
            if rules := [rule for rule in data.pop("rules", ()) if rule is not holder]:
                data["rules"] = rules
            assumed.append(f"{title(entity)}: a rule that names {gone} is removed too")
        elif name not in data["fields"]:
            return
        elif key == "copy_from":
            holder.pop(key, None)
            assumed.append(f"{title(entity)}: {name} is no longer copied from {gone}")
        elif name in (data.get("part_of"), *data.get("primary_key", ())) or len(data["fields"]) == 1:
            assumed.append(f"{title(entity)}: removed too, because they need {gone}")
            self.remove_entity(entity)
        else:
            assumed.append(f"{title(entity)}: {name} is removed too, because it needs {gone}")
            self.remove_field(entity, name)

    def _mentions(self, target: Target, new: str) -> Iterator[tuple[str, str | None, Data, str, Any]]:
        """Each value that names `target`: its entity and field, its mapping and key, and it with `new`."""

        def swap(entity: str, name: str | None) -> str:
            return new if (entity, name) == target else name or entity

        for entity, data in self.entities.items():
            parts = [(None, data), *((None, x) for x in data.get("rules", ())), *data["fields"].items()]
            for name, holder in parts:
                for key, value in holder.items() if isinstance(holder, dict) else ():
                    if (renamed := _with_renamed(key, value, entity, data, holder, swap)) != value:
                        yield entity, name, holder, key, renamed


def _with_renamed(
    key: str, value: Any, entity: str, data: Data, holder: Data, swap: Callable[[str, str | None], str]
) -> Any:
    """The value of a spec's `key`, with `swap` applied to each entity or field that it names."""

    def written(owner: str, name: str | None, text: str) -> str:
        new = swap(owner, name)
        return text if new == (name or owner) else new if new.isidentifier() else f"[{new}]"

    def term(found: re.Match[str]) -> str:
        function, other, summed, own = found.groups()
        if own:
            return written(entity, unbracketed(own), own)
        parts = [written(unbracketed(other), None, other)]
        parts += [written(unbracketed(other), unbracketed(summed), summed)] if summed else []
        return found[0] if parts == [x for x in (other, summed) if x] else f"{function}({'.'.join(parts)})"

    if key in ("to", "many"):
        return swap(value, None)
    if key in ("display", "part_of", "to_field"):
        return swap(holder["to"] if key == "to_field" else entity, value)
    if key in ("primary_key", "to_fields", *_LISTS) and isinstance(value, list):
        return [swap(holder["to"] if key == "to_fields" else entity, x) for x in value]
    if key == "compute":
        return _TERM.sub(term, value)
    if key == "copy_from":
        reference, source = re.findall(NAME, value)
        other = (data["fields"].get(unbracketed(reference)) or {}).get("to", "")
        parts = [
            written(entity, unbracketed(reference), reference),
            written(other, unbracketed(source), source),
        ]
        return value if parts == [reference, source] else ".".join(parts)
    return value
