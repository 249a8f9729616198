"""Adds a table to a draft: the catalogue's, with its usual links, or else one with just a name."""

from typing import Any

from crewline.agents.designer import nouns
from crewline.agents.designer.change import naming, wording
from crewline.agents.designer.change.draft import AlreadyDone, SpecDraft, Unclear
from crewline.agents.designer.fields import describe
from crewline.agents.designer.lexicon import roles_of, stems, terms_of
from crewline.agents.designer.nouns import title
from crewline.agents.designer.reading import NO_SUCH_FEATURE
from crewline.agents.shared.spec import FieldSpec, catalogue, names


def key_for(draft: SpecDraft, said: str) -> str | None:
    """The catalogue's key for a name, as this kind of app means it."""
    own = {stems(word): key for word, key in catalogue.own_words([draft.kind]).items()}
    shared = naming.meaning(said)
    return own.get(stems(said)) or own.get(stems(shared or "")) or shared


def find(draft: SpecDraft, said: str) -> str | None:
    """The app's table for a name, also by the words of its kind."""
    return naming.find_entity(draft, said) or _own_keys(draft).get(key_for(draft, naming.bare(said)) or "")


def add(draft: SpecDraft, said: str, *, is_surely_a_table: bool = False) -> str:
    """Returns the new table's key. It has no fields yet if the catalogue does not know it."""
    name = naming.bare(said)
    key = key_for(draft, name)
    if existing := find(draft, name):
        raise AlreadyDone(f"the app has {title(existing)} already")
    if key is None:
        if "provided" in roles_of(name):
            raise AlreadyDone(f"{name}: part of every app")
        if any(term.has("feature") for term in terms_of(name)):
            raise Unclear(NO_SUCH_FEATURE)
        wording.check(name, said)
        if not (is_surely_a_table or naming.says_table(said)):
            table = title(next(iter(draft.entities)))
            raise Unclear(
                f'for a table, write "add {names.plural(name)} (name, ...)"; for a field, "add {name} to {table}"'
            )
        key = nouns.key_for(name)
    if key in catalogue.entries([draft.kind]):
        add_usual(draft, [key])
    else:
        draft.entities[key] = {"fields": {}}
    return key


def add_usual(draft: SpecDraft, keys: list[str]) -> None:
    """Add these tables of the catalogue, those that they need, and the usual references to them."""
    entries, own, kinds = catalogue.entries([draft.kind]), _own_keys(draft), [draft.kind]
    # What the catalogue would add to the app as it is, its owner has chosen not to have.
    lacking = set(catalogue.complete(own, in_kinds=kinds)) - set(catalogue.complete(keys, in_kinds=kinds))
    present = catalogue.complete([*keys, *own], lacking, kinds)
    new = [key for key in present if key not in own]
    for key in new:
        draft.entities[key] = entries[key].entity(present).model_dump(exclude_defaults=True)
        _retarget(draft.entities[key]["fields"], own, draft)
        if key not in keys:
            draft.report.assumed.append(f"{title(key)}: added to go with {title(keys[0])}")
        draft.report.assumed += filter(None, [entries[key].note])
    for key in (key for key in own if key in entries):
        for name, field in entries[key].fields.items():
            if field.to in new and name not in draft.fields(own[key]):
                put(draft, own[key], name, FieldSpec(type="reference", to=field.to))
    draft.report.assumed.append("fields that the sentence does not name come from the catalogue")


def keep_only_references(draft: SpecDraft, key: str) -> None:
    """Fields in brackets take the place of the catalogue's."""
    data = draft.entities[key]
    data["fields"] = {name: field for name, field in data["fields"].items() if "to" in field}
    data.pop("rules", None)


def put(draft: SpecDraft, entity: str, name: str, field: FieldSpec) -> None:
    if name in draft.entities[entity]["fields"]:
        raise Unclear(f"{title(entity)} have a field {name} already")
    draft.entities[entity]["fields"][name] = field.model_dump(exclude_defaults=True)
    kind = f"any number of {title(field.many)}" if field.many else describe(field)
    draft.report.built.append(f"{title(entity)}: a new field {name} ({' or '.join(field.choices or [kind])})")


def _own_keys(draft: SpecDraft) -> dict[str, str]:
    """The app's entities, by the catalogue's keys for them."""
    entries = catalogue.entries([draft.kind])
    by_meaning = {key_for(draft, key) or key: key for key in reversed(draft.entities) if key not in entries}
    return by_meaning | {key: key for key in draft.entities if key in entries}


def _retarget(fields: dict[str, Any], own: dict[str, str], draft: SpecDraft) -> None:
    """Point the catalogue's references at the app's own entities, which may lack the field to copy."""
    for field in fields.values():
        field |= {key: own[field[key]] for key in ("to", "many") if field.get(key) in own}
    for field in (x for x in fields.values() if "copy_from" in x):
        reference, _, source = field["copy_from"].partition(".")
        other = draft.entities.get(fields[reference]["to"])
        if other and source not in other["fields"]:
            del field["copy_from"]
