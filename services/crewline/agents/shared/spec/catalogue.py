"""Common business entities and kinds of app, read from data/, whose README.md explains the keys."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from importlib.resources import files
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict

from crewline.agents.shared.spec import formulas
from crewline.agents.shared.spec.fields import FieldSpec
from crewline.agents.shared.spec.model import Entity, Rule, Spec

_DATA = files("crewline.agents.shared.spec") / "data"


def split_words(text: str) -> list[str]:
    """The items of a comma-separated list, which is how the data files write vocabulary."""
    return [word.strip() for word in text.split(",") if word.strip()]


def _written_out(field: Any) -> Any:
    if isinstance(field, list):
        return {"choices": field, "required": True, "default": field[0]}
    return _shared_fields()[field[1:]] if isinstance(field, str) and field.startswith("$") else field


Words = Annotated[list[str], BeforeValidator(split_words)]
Fields = dict[str, Annotated[FieldSpec, BeforeValidator(_written_out)]]
# The tables that a kind may have its own name for, as a clinic's customers are patients.
_PEOPLE = ("customer", "employee")


class Entry(BaseModel):
    """An entity of the catalogue."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    words: Words = []
    note: str = ""
    part_of: list[str] = []
    automatic: bool = False
    lines_of: str | None = None
    link: bool = False
    comments: bool = False
    fields: Fields
    fields_without: dict[str, Fields] = {}
    rules: list[Rule] = []

    @property
    def needs(self) -> list[str]:
        return [x.to for x in self.fields.values() if x.to and x.required and not self.comments]

    def entity(self, present: Collection[str]) -> Entity:
        """The entity in an app that has only the `present` entities to refer to."""
        fields = {key: x for key, x in self.fields.items() if all(other in present for other in _named(x))}
        for other, substitutes in self.fields_without.items():
            if other not in present:
                fields |= substitutes
        return self.with_fields(fields or {"name": FieldSpec(type="string", required=True)})

    def with_fields(self, fields: dict[str, FieldSpec], label: str | None = None) -> Entity:
        """The entity with these fields, and those of its rules and roles that they still allow."""
        kept = {x for x, field in fields.items() if x in self.fields and self.fields[x].type == field.type}
        is_link = self.link and fields == self.fields
        has_parent = self.lines_of and fields.get(self.lines_of) == self.fields[self.lines_of]
        return Entity(
            label=label,
            primary_key=list(fields) if is_link else None,
            link=is_link,
            part_of=self.lines_of if has_parent else None,
            fields=fields,
            rules=[rule for rule in self.rules if kept >= set(rule.field_names)],
        )

    def referring_to(self, new: str, *, instead_of: str) -> Entry:
        """The entry for an app in which `new` takes another entity's place."""
        if all(field.to != instead_of for field in self.fields.values()):
            return self
        fields: dict[str, FieldSpec] = {}
        for name, field in self.fields.items():
            if field.to == instead_of:
                name, field = new if name == instead_of else name, field.model_copy(update={"to": new})
            fields.setdefault(name, field)
        return self.model_copy(update={"fields": fields})


class Kind(BaseModel):
    """A kind of app."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    words: Words
    ambiguous: Words = []
    trade: bool = False
    entities: list[str]
    core: list[str] = []
    instead_of_core: list[str] = []
    subject: str | None = None
    means: dict[str, Words] = {}
    tables: dict[str, Entry] = {}
    note: str = ""


@cache
def kinds() -> dict[str, Kind]:
    keys = sorted(x.name.removesuffix(".yaml") for x in (_DATA / "kinds").iterdir())
    return {key: Kind.model_validate(_read(f"kinds/{key}.yaml")) for key in keys}


def entries(in_kinds: Iterable[str] = ()) -> dict[str, Entry]:
    """The entities as an app of these kinds has them. Where the kinds differ, the first one decides."""
    return _entries(tuple(key for key in dict.fromkeys(in_kinds) if key in kinds()))


@lru_cache(maxsize=128)
def _entries(in_kinds: tuple[str, ...]) -> dict[str, Entry]:
    if not in_kinds:
        shared = {key: Entry.model_validate(entry) for key, entry in _read("entities.yaml").items()}
        return shared | {key: x for kind in kinds().values() for key, x in kind.tables.items() if x.words}
    kind = kinds()[in_kinds[0]]
    found = _entries(in_kinds[1:]) | kind.tables
    for new, old in ((new, old) for new, words in kind.means.items() for old in _PEOPLE if old in words):
        found = {key: entry.referring_to(new, instead_of=old) for key, entry in found.items()}
    return found


def own_words(in_kinds: Iterable[str]) -> dict[str, str]:
    """The words that name a table only in these kinds, each with that table."""
    words: dict[str, str] = {}
    for kind in (kinds()[key] for key in in_kinds if key in kinds()):
        means = {word: key for key, others in kind.means.items() for word in others}
        words = {key: key for key in kind.tables} | means | words
    return words


def complete(
    chosen: Iterable[str], excluded: Collection[str] = (), in_kinds: Iterable[str] = ()
) -> list[str]:
    """`chosen`, then the entities that those need, then the ones that join them."""
    keys, known = list(dict.fromkeys(chosen)), entries(in_kinds)
    for key in keys:
        if entry := known.get(key):
            keys.extend(x for x in dict.fromkeys(entry.needs) if x not in keys and x not in excluded)
    joining = [key for key, entry in known.items() if entry.automatic and set(entry.part_of) <= set(keys)]
    return keys + [key for key in joining if key not in keys and key not in excluded]


def usual_spec(kind: str) -> Spec:
    """The app that a request naming only this kind gives."""
    keys, known = complete(kinds()[kind].entities, in_kinds=[kind]), entries([kind])
    return Spec(name=kinds()[kind].title, type=kind, entities={x: known[x].entity(keys) for x in keys})


def demo_topics(spec: Spec) -> str:
    """TOML for the app's demo data: its own kind's topics, then those of the kinds that lend it a table."""
    lenders = [
        key
        for key, kind in kinds().items()
        if any(entry.words and name in spec.entities for name, entry in kind.tables.items())
    ]
    paths = (_DATA / f"demo/{key}.toml" for key in dict.fromkeys([spec.type, *lenders]) if key in kinds())
    return "".join(f"{path.read_text(encoding='utf-8')}\n" for path in paths if path.is_file())


def _named(field: FieldSpec) -> list[str]:
    """The entities that a field refers to or adds up."""
    terms = formulas.terms(formulas.parse(field.compute)) if field.compute else ()
    return [
        *filter(None, (field.to, field.many)),
        *(x.entity for x in terms if isinstance(x, formulas.Total)),
    ]


@cache
def _shared_fields() -> dict[str, FieldSpec]:
    return {key: FieldSpec.model_validate(field) for key, field in _read("fields.yaml").items()}


def _read(name: str) -> Any:
    # The reader of users' YAML is written in Python, and takes ten times as long over these files.
    return yaml.load((_DATA / name).read_bytes(), yaml.CSafeLoader)
