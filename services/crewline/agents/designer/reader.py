"""Reads a request phrase by phrase. Each phrase becomes a wish, or a line of the report."""

from __future__ import annotations

from crewline.agents.designer import inline
from crewline.agents.designer.field_lists import take_fields
from crewline.agents.designer.kind_phrases import is_audience, is_other_software, read_kind
from crewline.agents.designer.lexicon import plainer, stems
from crewline.agents.designer.phrases import LISTING, Phrase, phrases_of, take_name
from crewline.agents.designer.reading import NO_SUCH_FEATURE, NOT_UNDERSTOOD, OtherSoftware, Reading
from crewline.agents.designer.table_phrases import read_described_table, read_table
from crewline.agents.designer.wishes import LooseField, Wishes
from crewline.agents.shared.spec import catalogue, names

_BOOKINGS = {"booking", "appointment", "reservation", "rental"}


def read_request(request: str) -> Wishes:
    """Raises OtherSoftware when the request is for a game, a code library or the like.

    The kind of app decides what some words mean, so the request is read again once that is known.
    """
    request = plainer(request)
    first = _read(request, ())
    kinds, trades = first.wishes.kinds, first.trades
    if kinds == ["booking"] and not first.wishes.tables:
        # "A booking system for my salon" is a salon's app.
        kinds = [x for x in trades if _BOOKINGS & set(catalogue.kinds()[x].entities)][:1] or kinds
    senses = (*kinds, *(trades if not kinds or len(first.wishes.tables) > 1 else ())) or _implied(
        first.wishes
    )
    wishes = _read(request, senses).wishes if senses else first.wishes
    wishes.kinds = kinds
    if senses and not kinds and not trades:
        wishes.report.assumed.append(
            f"the tables are those of this kind of app: {catalogue.kinds()[senses[0]].words[0]}"
        )
    return wishes


def _implied(wishes: Wishes) -> tuple[str, ...]:
    """The kind that has every table named, as a school has "students, classes and grades"."""
    if len(wishes.tables) < 2 or wishes.tables.keys() <= catalogue.entries().keys():
        return ()
    found = [
        (len(kind.entities), key)
        for key, kind in catalogue.kinds().items()
        if wishes.tables.keys() <= {*kind.entities, *kind.tables}
    ]
    return (min(found)[1],) if found else ()


def _read(request: str, senses: tuple[str, ...]) -> Reading:
    name, terms = take_name(request, senses)
    wishes = Wishes(name=name, senses=senses, only=any(term.has("nothing_else") for term in terms))
    reading = Reading(request, wishes, terms, phrases_of(terms))
    while reading.ahead:
        phrase = reading.ahead.pop(0)
        if reading.opening and phrase.link == "start" and not (phrase.brackets or reading.is_a_subject):
            # "Project" asks for nothing in "a CRM project", as it does in "projects" and "project costs".
            head = phrase.head
            phrase.terms = [
                x for x in phrase.terms if x is not head or not x.has("opening") or x.text[-1] in "sы"
            ]
        if not phrase.content:
            continue
        if phrase.joint in ("start", "stop"):
            reading.in_a_rule = phrase.is_each
        if phrase.joint not in LISTING and not (phrase.continues and reading.owner):
            reading.owner = None if phrase.joint in ("stop", "but", "that", "keep") else reading.previous
        if reading.owner and take_fields(reading, phrase, reading.owner):
            reading.previous = reading.owner
            continue
        if phrase.is_statement or (phrase.joint in LISTING and reading.is_a_subject):
            reading.owner = None
        _read_phrase(reading, phrase)
        if reading.previous:
            wishes.only |= any(term.has("only") for term in phrase.terms)
        if reading.owner is None:
            reading.owner_names_the_app = reading.opening and phrase.terms[-1].has("generic")
        reading.opening = False
    is_spelled_out = len(wishes.tables) > 1 or any(x.listed for x in wishes.tables.values())
    for said, doubt in reading.doubts.items():
        wishes.only |= is_spelled_out
        reading.setting(said) if is_spelled_out else reading.not_built(said, doubt)
    return reading


def _read_phrase(reading: Reading, phrase: Phrase) -> None:
    said, content = reading.said(phrase), phrase.content
    is_kept = phrase.head.is_many and not reading.wishes.kinds and phrase.link == "keep"
    is_listed = phrase.head.is_many and not reading.wishes.kinds and phrase.link in ("keep", "start")
    if phrase.negated:
        _read_denial(reading, phrase)
    elif reading.opening and phrase.link == "start" and is_other_software(phrase):
        raise OtherSoftware(said)
    elif _is_a_lone_field(reading, phrase):
        core = (key for kind in reading.wishes.kinds for key in catalogue.kinds()[kind].core)
        near = reading.owner or reading.previous or next(core, None)
        loose = LooseField(reading.request[content[0].start : phrase.end], True, near)
        reading.wishes.loose_fields.append(loose)
    elif read_kind(reading, phrase) or read_described_table(reading, phrase):
        pass
    elif not is_kept and any(
        x.has("feature", "other_software") and not x.has("entity", "shape") for x in content
    ):
        reading.gap(phrase, NO_SUCH_FEATURE)
    elif not is_listed and phrase.head.has("provided") and all(x.table or x.has("provided") for x in content):
        reading.provided(said)
        reading.open_brackets(phrase)
    elif is_audience(reading, phrase):
        reading.setting(said)
        reading.open_brackets(phrase)
    elif read_table(reading, phrase):
        reading.open_brackets(phrase)
    elif reading.opening and phrase.link == "start" and reading.next_joint not in ("to", "for", "that"):
        reading.doubts[said] = "not a kind of app that Crewline knows"
        reading.wishes.setting = said if said.isascii() else ""
        reading.open_brackets(phrase)
    else:
        reading.opened_strangely |= reading.opening and phrase.link == "start"
        advice = f"; if it is a table, list its fields: {said} (name, ...)" if phrase.head.is_many else ""
        reading.gap(phrase, NOT_UNDERSTOOD + advice)


def _is_a_lone_field(reading: Reading, phrase: Phrase) -> bool:
    """Whether the phrase is a field outside any list of fields, as in "a CRM with due dates"."""
    said, head = reading.said(phrase), phrase.head
    if phrase.brackets:
        typed, _ = inline.read_fields(f"x: {phrase.brackets.roles['brackets']}")
        return (
            len(typed) == 1
            and "type" in typed[0].rules
            and not (head.is_many or head.table or reading.opening)
        )
    if head.table or reading.opening or reading.next_joint in ("colon", "has") or len(phrase.content) > 3:
        return False
    if (
        any(x.has("feature", "provided", "domain", "kind", "like_comments") for x in phrase.content)
        or phrase.is_statement
    ):
        return False
    entries = catalogue.entries(reading.wishes.senses)
    usual = (
        x
        for kind in reading.wishes.senses
        for key in catalogue.kinds()[kind].entities
        for x in entries[key].fields
    )
    return inline.guess_type(said) is not None or stems(said) in map(stems, usual)


def _read_denial(reading: Reading, phrase: Phrase) -> None:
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
        reading.gap(phrase, NOT_UNDERSTOOD, phrase.start if phrase.joint in ("no", "without") else None)
