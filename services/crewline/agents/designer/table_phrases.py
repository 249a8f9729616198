"""Phrases that name tables and their links. Each reader returns whether it took the phrase."""

from __future__ import annotations

from crewline.agents.designer import inline, nouns
from crewline.agents.designer.field_lists import fields_in
from crewline.agents.designer.lexicon import Term
from crewline.agents.designer.phrases import Phrase
from crewline.agents.designer.reading import NOT_UNDERSTOOD, Reading
from crewline.agents.designer.wishes import FieldWish, LinkWish
from crewline.agents.shared.spec import catalogue, names


def read_described_table(reading: Reading, phrase: Phrase) -> bool:
    """Read `boats (name, length)` and "boats: name, length". Whatever has fields is a table."""
    head, said = phrase.head, reading.said(phrase)
    if not phrase.brackets:
        is_plain = len(phrase.content) < 5 and (head.table or not head.has("domain") or head.is_many)
        if not is_plain or phrase.is_statement or not fields_in(reading, next(iter(reading.ahead), None)):
            return False
        if not reading.goes_on_about(phrase):
            return False
        _relate(reading, _add(reading, phrase, is_described=True), phrase)
        return True
    fields, rejected = inline.read_fields(phrase.brackets.roles["brackets"])
    is_sure = any(map(inline.is_surely_a_field, fields))
    if phrase.verb and not is_sure:
        return False
    if any(x.has("kind") and not (x.table or x.is_many) for x in phrase.content[-1:]) and not is_sure:
        return False
    if not (is_sure or head.table):
        is_other = any(x.has("feature", "provided", "domain", "other_software") for x in phrase.content)
        if is_other or nouns.is_action(head.text) or all(wish.name[0].isupper() for wish in fields):
            return False
    table = reading.wishes.tables[key := _add(reading, phrase, is_described=True)]
    _relate(reading, key, phrase)
    table.listed += fields
    if phrase.russian and key.isascii():
        table.label = names.label(nouns.key_for(said))
    for item in rejected:
        reading.not_built(f"{item} (in {said})", "not read as a field")
    return True


def read_table(reading: Reading, phrase: Phrase) -> bool:
    """Read "orders", "product reviews" and "to track zeppelins"."""
    head, wishes = phrase.head, reading.wishes
    if phrase.is_statement or (phrase.link == "that" and not all(x.table for x in phrase.content)):
        named = [x for x in phrase.content if x.table and x.is_many]
        for term in named:
            reading.add_table(term.table or "", term.text)
        if named:
            reading.gap(phrase, f"{NOT_UNDERSTOOD}, beyond plain records")
        return bool(named)
    if head.has("like_comments") and reading.owner and head.is_many:
        _relate(reading, reading.add_table("comment", reading.said(phrase)), phrase)
        return True
    if not head.table:
        # An unknown word could be a feature, so it is a table only where the sentence treats it as one.
        is_related = reading.is_a_subject or phrase.link in ("belongs", "does")
        is_said = is_related or reading.is_named(phrase) or (reading.in_a_rule and phrase.link != "with")
        is_kept = phrase.link == "keep" and (head.is_many or not wishes.kinds)
        is_listed = (
            head.is_many
            and not wishes.kinds
            and phrase.link != "that"
            and (phrase.link != "to" or reading.owner)
        )
        if len(phrase.content) > 3 or head.has("brackets") or not (is_said or is_kept or is_listed):
            return False
    _relate(reading, key := _add(reading, phrase, is_described=False), phrase)
    if key == "booking" and reading.opening and not wishes.kinds:
        wishes.kinds.append("booking")
    return True


def _add(reading: Reading, phrase: Phrase, *, is_described: bool) -> str:
    """Add the table that a phrase names. A compound is a table of its own, unless each of its words is known."""
    entries, said = catalogue.entries(reading.wishes.senses), reading.said(phrase)
    head = phrase.content[-1] if phrase.russian and nouns.is_quality(phrase.head.text) else phrase.head
    key, others = head.table or "", [x for x in phrase.content if x is not head]
    # "Each application" means the loan applications that were named before.
    longer = [x for x in reading.wishes.tables if x.endswith(f"_{nouns.key_for(said)}")]
    if len(longer) == 1 and not (head.is_many or reading.is_named(phrase)):
        return reading.add_table(longer[0], longer[0])
    if key in entries and not (
        reading.wishes.kinds or nouns.fits(key, entries[key], [x.table for x in reading.terms])
    ):
        key = nouns.key_for(head.text)

    def is_related(term: Term) -> bool:
        other = term.table or ""
        if not other or term.has("domain") or (is_described and other not in reading.wishes.tables):
            return False
        refers = any(
            x.to == b
            for a, b in ((key, other), (other, key))
            if a in entries
            for x in entries[a].fields.values()
        )
        return refers or term.is_many or (nouns.happens(key) and not nouns.happens(other))

    # In a gym, "yoga classes" are its classes.
    is_own = any(key in catalogue.kinds()[kind].entities for kind in reading.wishes.senses)
    if (
        nouns.key_for(said) in reading.wishes.tables
        or not key
        or not all(
            x.has("domain") or is_related(x) or (is_own and not nouns.is_quality(x.text)) for x in others
        )
    ):
        return reading.add_table(nouns.key_for(said), said)
    for term in others:
        if not is_related(term):
            reading.setting(term.text)
        elif term.table and term.table != key:
            reading.add_table(term.table, term.text)
            if not term.is_many:
                reading.wishes.links.append(_by_rank(term.table, key))
    return reading.add_table(key, head.text)


def _relate(reading: Reading, key: str, phrase: Phrase) -> None:
    """Link a table to the one whose clause it is in."""
    owner, links = reading.owner, reading.wishes.links
    if owner is None or owner == key:
        return
    if phrase.verb:
        # "Customers rent a boat (hourly or daily)" gives rentals that refer to both.
        verb = catalogue.own_words(reading.wishes.senses).get(
            phrase.verb.roles["verb"], phrase.verb.roles["verb"]
        )
        reading.add_table(verb, verb)
        reading.wishes.report.assumed.append(f"{phrase.verb.text}: each time is kept in {nouns.title(verb)}")
        links += [LinkWish(verb, owner, stated=True), LinkWish(verb, key, stated=True)]
        if phrase.brackets and not reading.wishes.tables[key].listed and " or " in phrase.brackets.text:
            reading.wishes.tables[verb].extra += inline.read_fields(f"type {phrase.brackets.text}")[0]
            phrase.brackets = None
    elif nouns.are_comments(key) or nouns.are_comments(owner):
        links.append(LinkWish(key, owner) if nouns.are_comments(key) else LinkWish(owner, key))
    elif phrase.link == "belongs" or (not phrase.head.is_many and not reading.owner_names_the_app):
        is_many = phrase.head.is_many and phrase.terms[0].has("several")
        links.append(LinkWish(owner, key, stated=True, many=is_many))
    elif phrase.link == "has":
        is_shared = nouns.rank(owner) > nouns.rank(key) and nouns.happens(owner)
        links.append(LinkWish(owner, key, many=True) if is_shared else LinkWish(key, owner))
    elif phrase.link in ("for", "to"):
        links.append(_by_rank(key, owner))
    elif not reading.owner_names_the_app:
        links.append(_by_rank(owner, key, if_alone=True))
    if not reading.goes_on_about(phrase):
        reading.previous = owner


def _by_rank(parent: str, child: str, *, if_alone: bool = False) -> LinkWish:
    """A link whose direction the request leaves open, and so may be the other way round."""
    if nouns.rank(parent) > nouns.rank(child):
        parent, child = child, parent
    return LinkWish(child, parent, if_alone=if_alone)
