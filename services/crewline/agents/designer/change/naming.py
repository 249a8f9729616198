"""Finds the entities and fields of a spec by what a sentence calls them."""

import re
from collections.abc import Iterator
from functools import lru_cache

import inflection

from crewline.agents.designer.change.draft import SpecDraft, Unclear
from crewline.agents.designer.lexicon import roles_of, stems
from crewline.agents.designer.nouns import title
from crewline.agents.shared.spec.words import MAX_NAME
from crewline.protocol.errors import suggest

DETERMINERS = re.compile(
    r"(?i)^(?:(?:an?|the|all|each|every|new|another|also|our|my|нов\w{2,3}|еще|ещё|вс[её]\w?|кажд\w+)\s+)+"
)
_TABLE = re.compile(
    r"(?i)^(?:tables?|entity|таблиц\w*|сущность|справочник)\s+(?:(?:of|for|called|named|для)\s+)?|\s+(?:table|entity)$"
)
_FIELD = re.compile(
    r"(?i)^(?:fields?|columns?|пол[еяю]|колонк\w|столбец)\s+(?:(?:for|called|named)\s+)?|\s+(?:fields?|columns?)\b"
)
_OWNED = re.compile(r"(?i)(?:['’]s?)?\s+(?:(?:to|from|in|into|on|of|for|в|во|из|у|к|ко|для|на|от)\s+)?|\.")
_PLACED = re.compile(r"(?i)^(?:to|from|in|в|из|у|к|для)\s+")
PREPOSITION = re.compile(r"(?i)\s(?:to|from|in|into|on|for|в|из|у|к|для)\s(?![^()]*\))")
LIST = re.compile(r"(?i)(?:\s*,\s*(?:(?:and|и)\s+)?|\s+(?:and|и)\s+)(?![^()]*\))")


def bare(said: str) -> str:
    """A name without its article, its quotes and words such as "field"."""
    said = DETERMINERS.sub("", said.strip())
    return re.sub(r'["«»“”`]', "", _FIELD.sub("", _TABLE.sub("", said))).strip(" '")


def says_table(said: str) -> bool:
    return bool(_TABLE.search(DETERMINERS.sub("", said.partition("(")[0].strip())))


@lru_cache(maxsize=10_000)
def meaning(name: str) -> str | None:
    """The catalogue's key for a name."""
    roles = roles_of(" ".join(_words(name)))
    return roles.get("entity") or roles.get("thing")


def find_entity(draft: SpecDraft, said: str) -> str | None:
    if len(said) > 2 * MAX_NAME or "," in said:
        return None
    wanted = bare(said)
    called = {
        key: [key, *(data[x] for x in ("label", "plural", "table") if x in data)]
        for key, data in draft.entities.items()
    }
    by_name = [key for key, words in called.items() if any(_same(wanted, x) for x in words)]
    by_meaning = [
        key for key, words in called.items() if meaning(wanted) in set(map(meaning, words)) - {None}
    ]
    return by_name[0] if by_name else by_meaning[0] if len(by_meaning) == 1 else None


def find_field(draft: SpecDraft, entity: str, said: str) -> str | None:
    wanted, fields = bare(said), draft.fields(entity)
    for name, field in fields.items():
        if any(_same(wanted, x) for x in (name, field.label, field.column) if x):
            return name
    synonym, target = roles_of(wanted).get("field"), find_entity(draft, wanted)
    alike = [
        name
        for name, field in fields.items()
        if (synonym and synonym == roles_of(" ".join(_words(name))).get("field"))
        or (target and target in (field.to, field.many))
    ]
    return alike[0] if len(alike) == 1 else None


def splits(draft: SpecDraft, said: str) -> Iterator[tuple[str, str]]:
    """Each way to read the words as an entity and the rest: "X to orders", "the order's X", "orders.X"."""
    gaps = [
        x for x in _OWNED.finditer(said) if said.count("(", 0, x.start()) == said.count(")", 0, x.start())
    ]
    # The owner follows with no preposition in "телефон клиента". "Active members" are not a field of members.
    separators = sorted(
        (x for x in gaps if x[0].strip() or not said.isascii()), key=lambda x: not x[0].strip()
    )
    pairs = [(said[x.end() :], said[: x.start()]) for x in separators]
    for gap in gaps:
        owner, is_placed = _PLACED.subn("", said[: gap.start()])
        # In "orders from customers", the orders are not the owner.
        if is_placed or not gap[0].strip(" .'’s"):
            pairs.append((owner, said[gap.end() :]))
    for owner, rest in pairs:
        if (entity := find_entity(draft, owner)) and bare(rest):
            yield entity, rest


def placed_parts(draft: SpecDraft, said: str) -> list[str]:
    """Cut "A to customers and B to orders" in two, as also "A to customers and orders", but not "A and B to orders"."""
    parts: list[str] = []
    start, last = 0, ""
    for end, following in (*(x.span() for x in LIST.finditer(said)), (len(said), 0)):
        part = said[start:end]
        if last and find_entity(draft, part):
            part = f"{last} {part}"
        places = (x for x in PREPOSITION.finditer(part) if find_entity(draft, part[x.end() :]))
        if place := next(places, None):
            parts.append(part)
            start, last = following, part[: place.end() - 1]
        elif not following:
            # It could belong to the last place or be a table, and nothing says which.
            if parts and not says_table(part):
                raise Unclear(f"{part!r} is not understood; give each change a sentence of its own")
            parts.append(part)
    return parts


def locate(draft: SpecDraft, said: str) -> list[tuple[str, str]]:
    """The fields that the words name, with their entity. Raises Unclear."""
    if said.lower() in ("it", "them", "both", "его", "ее", "её", "их") and draft.added:
        return draft.added
    faults = []
    for entity, rest in splits(draft, said):
        whole = find_field(draft, entity, rest)
        found = {x: find_field(draft, entity, x) for x in ([rest] if whole else LIST.split(rest))}
        if all(found.values()):
            return [(entity, name) for name in found.values() if name]
        missing = bare(next(x for x, name in found.items() if not name))
        faults.append(f"{title(entity)} have no field {missing!r}{suggest(missing, draft.fields(entity))}")
    owners = {key: name for key in draft.entities if (name := find_field(draft, key, said))}
    if len(owners) == 1:
        return list(owners.items())
    if owners:
        raise Unclear(f"{', '.join(map(title, owners))} all have this field; name the table")
    place = PREPOSITION.split(said)[-1]
    raise Unclear(faults[0] if faults else no_table(draft, place, "table or field"))


def no_table(draft: SpecDraft, said: str, what: str = "table") -> str:
    titles = [title(key) for key in draft.entities]
    return f"the app has no {what} {bare(said)!r}{suggest(bare(said), titles)}"


def _words(name: str) -> list[str]:
    return inflection.underscore(name).replace("_", " ").split()


@lru_cache(maxsize=10_000)
def _stems(name: str) -> tuple[str, ...]:
    return stems(" ".join(_words(name)))


def _same(said: str, name: str) -> bool:
    return bool(said) and _stems(said) == _stems(name)
