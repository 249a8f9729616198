"""Reads a request phrase by phrase. Each phrase becomes a wish, or a line of the report."""

from __future__ import annotations

from crewline.agents.designer import inline
from crewline.agents.designer.field_lists import take_fields
from crewline.agents.designer.fields import find_field
from crewline.agents.designer.hints import spelling
from crewline.agents.designer.kind_phrases import is_audience, is_other_software, read_kind
from crewline.agents.designer.lexicon import without_idioms
from crewline.agents.designer.phrases import LIST_CONNECTORS, Phrase, phrases_of, take_name
from crewline.agents.designer.reading import NO_SUCH_FEATURE, NOT_UNDERSTOOD, OtherSoftware, Reading
from crewline.agents.designer.table_phrases import read_described_table, read_table
from crewline.agents.designer.wishes import LooseField, Wishes
from crewline.agents.shared.spec import catalogue

_BOOKINGS = {"booking", "appointment", "reservation", "rental"}


def read_request(request: str) -> Wishes:
    """Raises OtherSoftware when the request is for a game, a code library or the like.

    The kind of app decides what some words mean, so the request is read again once that is known.
    """
    request = without_idioms(request)
    first = _read(request, ())
    kinds, trades = first.wishes.kinds, first.trades
    if kinds == ["booking"] and not first.wishes.tables:
        # "A booking system for my salon" is a salon's app.
        kinds = [x for x in trades if _BOOKINGS & set(catalogue.kinds()[x].entities)][:1] or kinds
    said = (*kinds, *(trades if not kinds or len(first.wishes.tables) > 1 else ()))
    vocabulary_kinds = said or _implied_kinds(first.wishes)
    wishes = _read(request, vocabulary_kinds).wishes if vocabulary_kinds else first.wishes
    wishes.kinds = kinds
    return wishes


def _implied_kinds(wishes: Wishes) -> tuple[str, ...]:
    """The smallest kind that has every table named, as a school has "students, classes and grades"."""
    named, kinds = wishes.tables.keys(), catalogue.kinds()
    if len(named) < 2 or named <= catalogue.entries().keys():
        return ()
    found = [key for key, kind in kinds.items() if named <= {*kind.entities, *kind.tables}]
    return tuple(sorted(found, key=lambda key: len(kinds[key].entities))[:1])


def _read(request: str, vocabulary_kinds: tuple[str, ...]) -> Reading:
    name, terms = take_name(request, vocabulary_kinds)
    wishes = Wishes(
        name=name,
        vocabulary_kinds=vocabulary_kinds,
        only_named=any(term.has("nothing_else") for term in terms),
    )
    reading = Reading(request, wishes, terms, phrases_of(terms))
    while reading.ahead:
        phrase = reading.ahead.pop(0)
        # "Project" asks for nothing in "a CRM project", as it does in "projects" and "each project has".
        is_filler = reading.opening and phrase.head.has("opening") and phrase.head.text[-1] not in "sы"
        if is_filler and phrase.governed_by == "start" and not (phrase.brackets or reading.is_a_subject):
            phrase.terms.remove(phrase.head)
        if not phrase.content:
            continue
        _find_owner(reading, phrase)
        if reading.owner and take_fields(reading, phrase, reading.owner):
            continue
        _read_phrase(reading, phrase)
        wishes.only_named |= bool(reading.previous) and any(term.has("only") for term in phrase.terms)
        reading.opening = False
    for said, doubt in reading.doubts.items():
        if (len(wishes.tables) > 1 or any(x.listed for x in wishes.tables.values())) and not spelling(said):
            wishes.only_named = True
            reading.note_audience(said)
        else:
            reading.not_built(said, doubt)
    return reading


def _find_owner(reading: Reading, phrase: Phrase) -> None:
    if phrase.connector in ("start", "stop"):
        reading.in_a_rule = phrase.is_each
    if phrase.connector in LIST_CONNECTORS and (reading.is_a_subject or phrase.is_statement):
        reading.owner = None
    elif phrase.connector in LIST_CONNECTORS and phrase.terms[0].has("their"):
        reading.owner = reading.owner or reading.previous
    elif phrase.connector not in LIST_CONNECTORS and not (phrase.continues and reading.owner):
        reading.owner = None if phrase.connector in ("stop", "but", "that", "keep") else reading.previous


def _read_phrase(reading: Reading, phrase: Phrase) -> None:
    said, head, kinds = reading.said(phrase), phrase.head, reading.wishes.kinds
    opens = reading.opening and phrase.governed_by == "start"
    # "Photos" and "tests" are records in "track photos" and "students and tests".
    listed_under = phrase.governed_by if head.is_many and not kinds else ""
    is_feature = any(x.has("feature", "other_software") and not x.table for x in phrase.content)
    is_provided = head.has("provided") and all(x.table or x.has("provided") for x in phrase.content)
    if phrase.negated:
        _read_negated(reading, phrase)
    elif opens and is_other_software(phrase):
        raise OtherSoftware(said)
    elif _is_a_lone_field(reading, phrase):
        core = (key for kind in kinds for key in catalogue.kinds()[kind].core)
        whole = reading.request[phrase.content[0].start : phrase.end]
        reading.wishes.loose_fields.append(LooseField(whole, True, reading.previous or next(core, None)))
        return
    elif read_kind(reading, phrase) or read_described_table(reading, phrase):
        return
    elif is_feature and listed_under != "keep":
        reading.gap(phrase, NO_SUCH_FEATURE)
    elif is_provided and listed_under not in ("keep", "start"):
        reading.note_provided(said)
    elif is_audience(reading, phrase):
        reading.note_audience(said)
    elif read_table(reading, phrase):
        pass
    elif opens and reading.next_connector not in ("to", "for", "that"):
        reading.doubts[said] = "not a kind of app that Crewline knows"
    else:
        reading.opened_with_unknown |= opens
        advice = f"; if it is a table, list its fields: {said} (name, ...)" if head.is_many else ""
        reading.gap(phrase, NOT_UNDERSTOOD + advice)
    reading.open_brackets(phrase)


def _is_a_lone_field(reading: Reading, phrase: Phrase) -> bool:
    """Whether the phrase is a field outside any list of fields, as in "a CRM with due dates"."""
    said, head, vocabulary_kinds = reading.said(phrase), phrase.head, reading.wishes.vocabulary_kinds
    is_table = head.table and (
        head.is_many or not head.has("field") or phrase.connector not in (*LIST_CONNECTORS, "with")
    )
    if is_table or reading.opening or reading.next_connector in ("colon", "has") or len(phrase.content) > 3:
        return False
    if phrase.brackets and not phrase.content[0].has("feature"):
        typed, _ = inline.read_fields(f"x: {phrase.brackets.roles['brackets']}")
        return len(typed) == 1 and "type" in typed[0].rules and not head.is_many
    is_other = any(x.has("feature", "provided", "domain", "kind", "like_comments") for x in phrase.content)
    if is_other or phrase.is_statement or phrase.governed_by == "that":
        return False
    tables = (
        catalogue.entries(vocabulary_kinds)[key]
        for kind in vocabulary_kinds
        for key in catalogue.kinds()[kind].entities
    )
    return inline.guess_type(said) is not None or any(find_field(said, x.fields) for x in tables)


def _read_negated(reading: Reading, phrase: Phrase) -> None:
    wishes, said, head = reading.wishes, reading.said(phrase), phrase.head
    alone = len(phrase.content) == 1 and not phrase.brackets
    if alone and head.has("field") and (reading.owner or not head.table):
        wishes.loose_fields.append(LooseField(said, wanted=False, table=reading.owner))
    elif alone and head.table:
        wishes.excluded.append(head.table)
    elif any(term.has("feature", "kind") for term in phrase.content) and not head.table:
        wishes.report.built.append(f"{said}: left out, as asked")
    elif all(term.has("provided") for term in phrase.content):
        reading.not_built(f"leaving out {said}", "it is part of every app")
    else:
        # "No double bookings" is a rule, so it is not met by building nothing.
        reading.gap(phrase, NOT_UNDERSTOOD, phrase.start if phrase.connector in ("no", "without") else None)
