"""Phrases that name tables and their links. Each reader returns whether it took the phrase."""

from __future__ import annotations

from crewline.agents.designer import inline, nouns
from crewline.agents.designer.field_lists import fields_in
from crewline.agents.designer.lexicon import Term, roles_of
from crewline.agents.designer.links import targets
from crewline.agents.designer.phrases import Phrase
from crewline.agents.designer.reading import NOT_UNDERSTOOD, Reading
from crewline.agents.designer.wishes import LinkWish
from crewline.agents.shared.spec import catalogue, names


def read_described_table(reading: Reading, phrase: Phrase) -> bool:
    """Read `boats (name, length)` and "boats: name, length". Whatever has fields is a table."""
    head, said = phrase.head, reading.said(phrase)
    fields, rejected = inline.read_fields(phrase.brackets.roles["brackets"] if phrase.brackets else "")
    if not phrase.brackets:
        items = fields_in(reading) if reading.owns_next_list(phrase) and not phrase.is_statement else []
        # "Florist: orders, address" lists an app's tables first, and "a gym with a name" is no table.
        leads = bool(items) and items[0].terms[0].start <= reading.ahead[0].terms[0].start
        is_table = bool(items) and (head.table or head.is_many or (leads and not head.has("domain")))
    elif not (is_table := any(map(inline.is_surely_a_field, fields))) and not phrase.verb:
        is_other = any(x.has("kind", "feature", "provided", "domain") for x in phrase.content)
        is_list = any(not wish.name[0].isupper() for wish in fields) and not nouns.is_action(head.text)
        is_table = head.has("entity") or (head.table and head.is_many) or (is_list and not is_other)
    if not is_table or len(phrase.content) > 4 or not nouns.key_for(said):
        return False
    key = _add(reading, phrase, is_described=True)
    reading.wishes.tables[key].listed += fields
    if phrase.russian and fields and key.isascii():
        reading.wishes.tables[key].label = names.label(nouns.key_for(said))
    for item in rejected:
        reading.not_built(f"{item} (in {said})", "not read as a field")
    phrase.brackets = None
    _relate(reading, key, phrase)
    return True


def read_table(reading: Reading, phrase: Phrase) -> bool:
    """Read "orders", "product reviews" and "to track zeppelins"."""
    head, governed_by = phrase.head, phrase.governed_by
    if phrase.is_statement or (governed_by == "that" and not all(x.table for x in phrase.content)):
        if named := [reading.add_table(x.table, x.text) for x in phrase.content if x.table and x.is_many]:
            reading.gap(phrase, f"{NOT_UNDERSTOOD}, beyond plain records")
        return bool(named)
    if head.has("like_comments") and reading.owner and head.is_many:
        _relate(reading, reading.add_table("comment", reading.said(phrase)), phrase)
        return True
    # An unknown word could be a feature, so it is a table only where the sentence treats it as one.
    is_related = (
        reading.is_a_subject
        or governed_by in ("belongs", "does")
        or (reading.in_a_rule and governed_by != "with")
    )
    signs = (head.is_many, governed_by == "keep", not reading.wishes.kinds and governed_by != "that")
    is_said = is_related or reading.is_named(phrase) or sum(signs) > 1
    is_a_name = len(phrase.content) < 4 and not head.has("brackets") and nouns.key_for(reading.said(phrase))
    if not head.table and not (is_said and is_a_name):
        return False
    _relate(reading, _add(reading, phrase, is_described=False), phrase)
    return True


def _add(reading: Reading, phrase: Phrase, *, is_described: bool) -> str:
    """Add the table that a phrase names. A compound is its own table, unless its parts are known to relate."""
    wishes, said, entries = (
        reading.wishes,
        reading.said(phrase),
        catalogue.entries(reading.wishes.vocabulary_kinds),
    )
    head = phrase.content[-1] if phrase.russian and nouns.is_modifier(phrase.head.text) else phrase.head
    key, whole, others = head.table or "", nouns.key_for(said), [x for x in phrase.content if x is not head]
    # "Each application" means the loan applications that were named before.
    longer = [x for x in wishes.tables if x.endswith(f"_{whole}") and not head.is_many]
    if len(longer) == 1 and not reading.is_named(phrase):
        return reading.add_table(longer[0], longer[0])
    if key in entries and not (
        wishes.kinds or nouns.fits(key, entries[key], [x.table for x in reading.terms])
    ):
        key = nouns.key_for(head.text)

    def is_related(term: Term) -> bool:
        other = term.table or ""
        if not other or term.has("domain") or (is_described and other not in wishes.tables):
            return False
        refers = any(b in targets(entries[a].fields) for a, b in ((key, other), (other, key)) if a in entries)
        return (
            refers
            or term.is_many
            or (nouns.is_transaction(key) and term.has("shape") and not nouns.is_transaction(other))
        )

    # In a gym, "yoga classes" are its classes.
    is_own = any(key in catalogue.kinds()[kind].entities for kind in wishes.vocabulary_kinds)
    ignorable = [
        x for x in others if x.has("domain") or x.text.isdigit() or (is_own and not nouns.is_modifier(x.text))
    ]
    if whole in wishes.tables or not key or not all(x in ignorable or is_related(x) for x in others):
        return reading.add_table(whole, said)
    for term in others:
        if term.text.isdigit() and reading.owner:
            reading.not_built(said, "the number is not checked")
        elif not is_related(term):
            reading.note_audience(term.text)
        elif term.table and reading.add_table(term.table, term.text) != key and not term.is_many:
            wishes.links.append(_by_rank(term.table, key))
    return reading.add_table(key, head.text)


def _relate(reading: Reading, key: str, phrase: Phrase) -> None:
    """Link a table to the one whose clause it is in."""
    owner, links = reading.owner, reading.wishes.links
    if owner is None or owner == key:
        return
    if phrase.verb:
        # "Customers rent a boat (hourly or daily)" gives rentals that refer to both.
        verb = phrase.verb.roles["verb"]
        verb = reading.add_table(
            roles_of(verb, reading.wishes.vocabulary_kinds).get("entity", verb), phrase.verb.text
        )
        links += [LinkWish(verb, owner, stated=True), LinkWish(verb, key, stated=True)]
        if phrase.brackets and " or " in phrase.brackets.text:
            reading.wishes.tables[verb].extra += inline.read_fields(f"type {phrase.brackets.text}")[0]
            phrase.brackets = None
    elif nouns.are_comments(key) or nouns.are_comments(owner):
        links.append(LinkWish(key, owner) if nouns.are_comments(key) else LinkWish(owner, key))
    elif phrase.governed_by == "belongs" or (
        not phrase.head.is_many and (reading.in_a_rule or phrase.governed_by == "has")
    ):
        is_many = phrase.head.is_many and phrase.terms[0].has("several")
        links.append(LinkWish(owner, key, stated=True, many=is_many))
    elif phrase.governed_by == "has":
        is_shared = nouns.rank(owner) > nouns.rank(key) and nouns.is_transaction(owner)
        links.append(LinkWish(owner, key, many=True) if is_shared else LinkWish(key, owner))
    elif phrase.governed_by in ("for", "to") or not phrase.head.is_many:
        links.append(_by_rank(key, owner))
    else:
        links.append(_by_rank(owner, key, if_alone=True))
    if not reading.owns_next_list(phrase):
        reading.previous = owner


def _by_rank(parent: str, child: str, *, if_alone: bool = False) -> LinkWish:
    """A link whose direction the request leaves open, and so may be the other way round."""
    if nouns.rank(parent) > nouns.rank(child):
        parent, child = child, parent
    return LinkWish(child, parent, if_alone=if_alone)
