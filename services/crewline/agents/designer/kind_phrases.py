"""Phrases that say what kind of app is wanted, and for whom."""

from __future__ import annotations

from crewline.agents.designer import nouns
from crewline.agents.designer.field_lists import fields_in
from crewline.agents.designer.lexicon import Term, roles_of
from crewline.agents.designer.phrases import Phrase
from crewline.agents.designer.reading import NO_SUCH_FEATURE, NOT_UNDERSTOOD, OtherSoftware, Reading
from crewline.agents.shared.spec import catalogue, names


def read_kind(reading: Reading, phrase: Phrase) -> bool:
    """Read "a real estate CRM" and "my gym". Returns whether the phrase was of that sort."""
    wishes, head = reading.wishes, phrase.head
    found = [term for term in phrase.content if term.has("kind")]
    if not found or (reading.opened_with_unknown and phrase.governed_by != "start"):
        return False
    term = found[0 if phrase.russian else -1]
    key, fields = term.roles["kind"], fields_in(reading)
    kind, is_first = catalogue.kinds()[key], not wishes.kinds and not wishes.tables
    # It names a table in "track schools", as "warehouse" does anywhere but at the start.
    is_plural = (
        names.is_plural(term.text) and phrase.governed_by != "for" and (fields or " " not in term.text)
    )
    if (
        (is_plural and (fields or term.text.lower() not in kind.words))
        or reading.is_named(phrase)
        or (term.has("entity") and not reading.opening)
    ):
        return False
    if kind.trade and phrase.governed_by not in ("has", "belongs"):
        reading.trades.append(key)
    # Later on, it says who the app is for, as in "keys for my school", or is a feature: "with stock alerts".
    is_unknown_or_feature = phrase.governed_by != "start" and any(
        not x.roles or x.has("feature") for x in phrase.content
    )
    if not is_first and (
        kind.trade or is_unknown_or_feature or (wishes.kinds and phrase.governed_by in ("for", "to"))
    ):
        return False
    if _names_software(term, phrase, reading.ahead):
        if reading.opening and not head.table:
            raise OtherSoftware(reading.said(phrase))
        return False
    # "School trips" and "a stock ticker" are not a school and a stock. Nor is "gym members: name, age" a gym.
    is_own = roles_of(head.text, (key,)).get("entity") in (*kind.entities, *kind.tables) or kind.subject
    is_compound = (
        head.start > term.start and head.text.islower() and not head.has("domain", "provided", "feature")
    )
    if is_compound and (fields or not is_own):
        return False
    _add(reading, phrase, term)
    # "An expense tracker: date, amount" describes expenses, and "rental properties" are properties.
    last = roles_of(term.text.split()[-1], (key,)).get("entity") if names.is_plural(term.text) else None
    if main := kind.core[0] if kind.core and len(fields) > 1 else last:
        reading.add_table(main, main)
    wishes.only_named |= reading.next_connector == (
        "keep" if kind.trade else "colon" if len(fields) > 1 else ""
    )
    return True


def is_audience(reading: Reading, phrase: Phrase) -> bool:
    """Whether the phrase says who the app is for, as in "for a dental clinic" and "I am a plumber"."""
    head, governed_by, kinds = (
        phrase.head,
        phrase.governed_by,
        [catalogue.kinds()[key] for key in reading.wishes.kinds],
    )
    is_about_tables = reading.in_a_rule or phrase.is_each or phrase.is_statement or reading.is_named(phrase)
    if governed_by not in ("for", "to", "start", "that") or is_about_tables:
        return False
    if not head.is_many and (head.has("domain") or any(term.has("self") for term in phrase.terms)):
        return governed_by != "that" or all(term.roles for term in phrase.content)
    if governed_by not in ("for", "to") or any(
        not x.roles and nouns.is_modifier(x.text) for x in phrase.content
    ):
        return False
    if reading.next_connector == "keep" or phrase.content[0].text.isdigit():
        return True
    if not kinds or kinds[0].subject:
        return governed_by == "for" and not (head.is_many or (kinds and head.table))
    is_sold = nouns.shape_of(head.table or "") == "item" and "product" in kinds[0].entities
    if head.has("entity") and not is_sold:
        return not head.is_many or phrase.content[0].has("domain")
    return governed_by == "for" or bool(head.table) or head.has("kind", "goods")


def is_other_software(phrase: Phrase) -> bool:
    """Whether the main noun is a game, a bot or the like: "a shop game", but not "a game shop"."""
    known = [term for term in phrase.content if term.has("other_software", "kind", "entity")]
    main = known[0 if phrase.russian else -1] if known else None
    if main is None or not main.has("other_software") or phrase.brackets:
        return False
    return not (main.table and (main is not phrase.terms[-1] or names.is_plural(main.text)))


def _add(reading: Reading, phrase: Phrase, kind: Term) -> None:
    """Record the kind, and account for each of the words around it."""
    wishes, said, reading.previous = reading.wishes, reading.said(phrase), None
    wishes.kinds.append(kind.roles["kind"])
    entry = catalogue.kinds()[kind.roles["kind"]]
    for term in (x for x in phrase.content if x is not kind):
        is_sold = "product" in entry.entities and (term.has("goods") or term.roles.get("shape") == "item")
        if term.has("feature", "other_software") and not term.table:
            reading.not_built(term.text, NO_SUCH_FEATURE)
        elif term.has("provided"):
            reading.note_provided(term.text)
        elif term.has("kind") and term.has("domain"):
            reading.trades.append(term.roles["kind"])
            reading.note_audience(term.text)
        elif term.has("kind"):
            wishes.kinds.append(term.roles["kind"])
        elif term.table and not term.has("domain") and (entry.subject or term.start > kind.start):
            reading.add_table(term.table, term.text)
        elif not term.roles and term.text[0].isupper() and term.start > 0 and wishes.name in ("", said):
            wishes.name = said
            wishes.report.assumed.append(f"{term.text}: read as part of the project's name")
        elif not (term.roles or phrase.russian) and (nouns.is_modifier(term.text) or term.start > kind.start):
            reading.not_built(term.text, NOT_UNDERSTOOD)
        elif kind.has("domain", "ambiguous") and not (is_sold or term.has("domain")):
            reading.doubts[said] = f"read as any other {entry.title.lower()}, whose tables may not fit"
        else:
            reading.note_audience(term.text)
    reading.open_brackets(phrase)


def _names_software(kind: Term, phrase: Phrase, ahead: list[Phrase]) -> bool:
    """Whether a word such as "library" names code, not a kind of app."""
    own = catalogue.kinds()[kind.roles["kind"]].entities
    if not kind.has("ambiguous") or any(x.table in own for other in (phrase, *ahead) for x in other.content):
        return False
    if any(term.has("provided", "feature", "other_software") for term in phrase.content):
        return True
    purpose = ahead[0] if ahead and ahead[0].connector in ("for", "to", "that") else None
    return purpose is not None and not purpose.head.has("domain", "entity", "thing", "provided")
