"""Reads a request phrase by phrase. Each phrase becomes a wish, or a line of the report."""

from __future__ import annotations

from crewline.agents.designer import nouns
from crewline.agents.designer.kind_phrases import is_audience, is_other_software, read_kind
from crewline.agents.designer.lexicon import Term, in_kinds
from crewline.agents.designer.phrases import Phrase, phrases_of, take_name
from crewline.agents.designer.reading import NO_SUCH_FEATURE, NOT_UNDERSTOOD, OtherSoftware, Reading
from crewline.agents.designer.table_phrases import read_field, read_listed_table, read_tables
from crewline.agents.designer.wishes import LooseField, Wishes


def read_request(request: str) -> Wishes:
    """Raises OtherSoftware when the request is for a game, a code library or the like."""
    name, terms = take_name(request)
    wishes = _read_terms(request, name, terms)
    # The kind of app decides what some words mean, wherever the request names it.
    meant = in_kinds(terms, wishes.kinds)
    return wishes if meant == terms else _read_terms(request, name, meant)


def _read_terms(request: str, name: str, terms: list[Term]) -> Wishes:
    wishes = Wishes(name=name, only=any(term.has("nothing_else") for term in terms))
    reading = Reading(request, wishes, phrases_of(terms))
    while reading.ahead:
        phrase = reading.ahead.pop(0)
        if reading.opening and phrase.link == "start" and not phrase.brackets:
            phrase.terms = nouns.without_opening(phrase)
        if not phrase.content:
            continue
        _find_owner(reading, phrase)
        _read_phrase(reading, phrase)
        if reading.previous:
            wishes.only |= any(term.has("only") for term in phrase.terms)
        if reading.owner is None:
            reading.owner_names_the_app = reading.opening and phrase.terms[-1].has("generic")
        reading.opening = False
    return wishes


def _find_owner(reading: Reading, phrase: Phrase) -> None:
    if phrase.joint not in ("and", "or", "comma"):
        owning = phrase.joint in ("with", "has", "belongs", "without", "no")
        reading.owner = reading.previous if owning else None
    if phrase.is_statement or (reading.ahead and reading.ahead[0].joint in ("has", "belongs")):
        reading.owner = None
    reading.previous = None


def _read_phrase(reading: Reading, phrase: Phrase) -> None:
    if phrase.negated:
        _read_denial(reading, phrase)
    elif reading.opening and phrase.link == "start" and is_other_software(phrase):
        raise OtherSoftware(reading.said(phrase))
    elif not any(read(reading, phrase) for read in (read_listed_table, read_field, read_kind)):
        _read_plain(reading, phrase)


def _read_plain(reading: Reading, phrase: Phrase) -> None:
    asked = [term for term in phrase.content if not term.has("provided")]
    if any(map(nouns.is_feature, asked)):
        reading.gap(phrase, NO_SUCH_FEATURE)
    elif not asked:
        reading.provided(reading.said(phrase))
        reading.open_brackets(phrase)
    elif is_audience(reading, phrase):
        reading.setting(reading.said(phrase))
        reading.open_brackets(phrase)
    elif not read_tables(reading, phrase, asked):
        _read_unknown(reading, phrase)


def _read_denial(reading: Reading, phrase: Phrase) -> None:
    wishes, said, head = reading.wishes, reading.said(phrase), phrase.head
    alone = len(phrase.content) == 1 and not phrase.brackets
    if alone and head.has("field") and (reading.owner or not head.has("entity", "thing")):
        wishes.loose_fields.append(LooseField(said, wanted=False, table=reading.owner))
    elif alone and (key := nouns.table_key(head)):
        wishes.excluded.append(key)
    elif any(term.has("feature", "kind") for term in phrase.content):
        wishes.report.built.append(f"{said}: left out, as asked")
    elif all(term.has("provided") for term in phrase.content):
        reading.not_built(f"leaving out {said}", "it is part of every app")
    else:
        # "No double bookings" is a rule, so it is not met by building nothing.
        reading.gap(phrase, NOT_UNDERSTOOD, phrase.start if phrase.joint in ("no", "without") else None)


def _read_unknown(reading: Reading, phrase: Phrase) -> None:
    said = reading.said(phrase)
    if nouns.is_field(phrase) and not phrase.brackets:
        reading.wishes.loose_fields.append(LooseField(said, wanted=True))
    elif reading.opening and phrase.link == "start" and not nouns.is_quality(phrase.head.text):
        reading.opened_strangely = True
        if reading.ahead and reading.ahead[0].brackets:
            reading.setting(said)
        else:
            reading.not_built(said, "not a kind of app that Crewline knows")
        reading.open_brackets(phrase)
    elif nouns.is_countable(phrase) and phrase.link == "with":
        reading.gap(phrase, f"{NOT_UNDERSTOOD}; if it is a table, list its fields: {said} (name, ...)")
    else:
        reading.gap(phrase, NOT_UNDERSTOOD)
