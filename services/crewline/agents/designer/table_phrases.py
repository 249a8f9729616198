"""Phrases that name tables, their fields and their links. Each reader returns whether it took the phrase."""

from __future__ import annotations

from crewline.agents.designer import inline, nouns
from crewline.agents.designer.lexicon import Term
from crewline.agents.designer.phrases import Phrase
from crewline.agents.designer.reading import NOT_UNDERSTOOD, Reading
from crewline.agents.designer.wishes import FieldWish, LinkWish
from crewline.agents.shared.spec import catalogue, names

# They mean comments only where they belong to a table, as in "tickets with messages".
_LIKE_COMMENTS = ("messages", "remarks", "discussions")


def read_listed_table(reading: Reading, phrase: Phrase) -> bool:
    """Read `boats (name, length)`."""
    if not phrase.brackets or any(x.has("kind", "brackets") and not x.has("entity") for x in phrase.content):
        return False
    fields, rejected = inline.read_fields(phrase.brackets.roles["brackets"])
    known = nouns.table_key(phrase.head) and not any(map(nouns.is_feature, phrase.content))
    if reading.owner and phrase.head.has("field") and not known:
        return False
    if not (known or any(map(inline.is_surely_a_field, fields)) or _could_be_table(phrase, fields)):
        return False
    said = reading.said(phrase)
    key = reading.add_table(nouns.key_of(phrase), said)
    if nouns.are_comments(key):
        _relate_comments(reading, key)
    table = reading.wishes.tables[key]
    table.listed += fields
    if phrase.russian:
        table.label = names.label(nouns.russian_name(phrase))
    for item in rejected:
        reading.not_built(f"{item} (in {said})", "not read as a field")
    return True


def read_field(reading: Reading, phrase: Phrase) -> bool:
    """Read a field in "customers with a name and a phone"."""
    if not reading.owner or not nouns.is_field(phrase):
        return False
    said = reading.request[phrase.content[0].start : phrase.end]
    if inline.guess_type(said) in ("string", "email", "decimal", "date"):
        said = names.singular(said)
    fields, rejected = inline.read_fields(said)
    if rejected:
        return False
    reading.wishes.tables[reading.owner].extra += fields
    return True


def read_tables(reading: Reading, phrase: Phrase, asked: list[Term]) -> bool:
    """Read "orders", "product reviews" and "to track zeppelins". `asked` leaves out what every app has."""
    head = asked[0 if phrase.russian else -1]
    if phrase.russian and not head.roles and nouns.is_quality(head.text):
        head = asked[-1]
    key = nouns.table_key(head)
    if key is None and reading.owner and len(asked) == 1 and head.text.lower() in _LIKE_COMMENTS:
        key = "comment"
    if key is None:
        return _read_unknown_table(reading, phrase)
    others = [term for term in asked if term is not head]
    if phrase.is_statement or not all(nouns.table_key(term) or term.has("domain") for term in others):
        for term in asked:
            stands_alone = names.is_plural(term.text) or (term is head and not phrase.is_statement)
            if stands_alone and (named := nouns.table_key(term)):
                reading.add_table(named, term.text)
        reading.gap(phrase, f"{NOT_UNDERSTOOD}, beyond plain records")
        return True
    for term in others:
        _read_qualifier(reading, term, key)
    _relate(reading, reading.add_table(key, head.text), phrase)
    for term in phrase.content:
        if term.has("provided"):
            reading.provided(term.text)
    if key == "booking" and reading.opening:
        reading.wishes.kinds.append("booking")
    return True


def _read_unknown_table(reading: Reading, phrase: Phrase) -> bool:
    """An unknown word is a table only where the sentence says so. Elsewhere it could be a feature."""
    following = reading.ahead[0] if reading.ahead else None
    has_fields = (
        following
        and following.joint in ("with", "has")
        and (nouns.is_field(following) or nouns.are_comments(nouns.table_key(following.head) or ""))
    )
    if not nouns.is_countable(phrase) or not (
        phrase.link == "keep" or has_fields or phrase.head.has("domain")
    ):
        return False
    _relate(reading, reading.add_table(nouns.key_of(phrase), reading.said(phrase)), phrase)
    return True


def _could_be_table(phrase: Phrase, fields: list[FieldWish]) -> bool:
    """Whether `unknown (words)` is a table even though no word in it is a known field."""
    if any(term.has("feature", "provided", "domain", "other_software") for term in phrase.content):
        return False
    return any(not wish.name[0].isupper() for wish in fields) and not nouns.is_action(phrase.head.text)


def _read_qualifier(reading: Reading, term: Term, key: str) -> None:
    """Account for "product" in "product reviews"."""
    other = None if term.has("domain") else nouns.table_key(term)
    if other is None:
        reading.setting(term.text)
    elif other != key:
        reading.add_table(other, term.text)
        if key == "category":
            reading.wishes.links.append(LinkWish(other, key))
        elif not (term.russian or names.is_plural(term.text) or key == "tag"):
            reading.wishes.links.append(LinkWish(key, other))


def _relate(reading: Reading, key: str, phrase: Phrase) -> None:
    owner = reading.owner
    if nouns.are_comments(key):
        _relate_comments(reading, key)
        return
    if owner is None or owner == key or reading.owner_names_the_app:
        return
    many = phrase.russian or names.is_plural(phrase.head.text)
    if phrase.link == "belongs" or not many:
        reading.wishes.links.append(LinkWish(owner, key))
    elif phrase.link == "has" or not {key, owner} & catalogue.entries().keys():
        reading.wishes.links.append(LinkWish(key, owner))


def _relate_comments(reading: Reading, key: str) -> None:
    """Read "comments on orders" and "orders with comments"."""
    following = reading.ahead[0] if reading.ahead else None
    is_on = following and following.joint in ("on", "for", "to", "belongs") and not following.negated
    parent = (following and is_on and nouns.table_key(following.head)) or reading.owner
    if parent and parent != key:
        reading.wishes.links.append(LinkWish(key, parent))
