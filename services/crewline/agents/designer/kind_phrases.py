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
    if not found or (reading.opened_strangely and phrase.link != "start"):
        return False
    term = found[0 if phrase.russian else -1]
    kind, others = catalogue.kinds()[term.roles["kind"]], [x for x in phrase.content if x is not term]
    is_first = not wishes.kinds and not wishes.tables
    has_fields = bool(fields_in(reading, next(iter(reading.ahead), None)))
    if kind.trade:
        # It names a table in "track schools", and only says who the app is for in "keys for my school".
        is_table = (
            names.is_plural(term.text) and phrase.link != "for" and (has_fields or " " not in term.text)
        )
        if is_table or phrase.link in ("has", "belongs") or nouns.key_for(term.text) in wishes.tables:
            return False
        reading.trades.append(term.roles["kind"])
        if not is_first:
            return False
    elif not is_first and (term.has("feature") or (wishes.kinds and phrase.link in ("for", "to"))):
        return False
    # "Warehouse" is a kind of app where it opens a request, and a table anywhere else.
    if term.has("entity") and (not reading.opening or names.is_plural(term.text)):
        return False
    if _is_another_sense(term, phrase, reading.ahead):
        if reading.opening and not head.table:
            raise OtherSoftware(reading.said(phrase))
        return False
    # "School trips" and "a stock ticker" are not a school and a stock. Nor is "gym members: name, phone" a gym.
    if head.start > term.start and not head.has("domain", "provided", "feature") and head.text.islower():
        is_own = roles_of(head.text, (term.roles["kind"],)).get("entity") in (*kind.entities, *kind.tables)
        if not (is_own or (head.table and kind.subject)) or has_fields:
            return False
    if not is_first and phrase.link != "start" and any(not x.roles or x.has("feature") for x in others):
        return False
    _add(reading, phrase, term)
    if kind.core and len(fields_in(reading, next(iter(reading.ahead), None))) > 1:
        reading.add_table(kind.core[0], kind.core[0])
        wishes.only |= reading.next_joint == "colon"
    return True


def is_audience(reading: Reading, phrase: Phrase) -> bool:
    """Whether the phrase says who the app is for, as in "for a dental clinic"."""
    head, kinds = phrase.head, [catalogue.kinds()[key] for key in reading.wishes.kinds]
    if phrase.link not in ("for", "to", "start", "that") or phrase.is_statement or reading.is_named(phrase):
        return False
    if reading.in_a_rule or (phrase.is_each and reading.owner):
        return False
    if not head.is_many and any(term.has("self") for term in phrase.terms):
        return True
    if head.has("domain") and not (head.is_many and (head.table or (phrase.link != "for" and not kinds))):
        return phrase.link == "for" or reading.opening or all(term.roles for term in phrase.content)
    if phrase.link not in ("for", "to") or any(
        not x.roles and nouns.is_action(x.text) for x in phrase.content
    ):
        return False
    if any(kind.subject for kind in kinds) and (head.table or head.is_many):
        return False
    if reading.next_joint == "keep" or phrase.content[0].text.isdigit():
        return True
    if not kinds:
        return phrase.link == "for" and not head.is_many
    if head.has("entity") and not (
        nouns.shape_of(head.table or "") == "item" and "product" in kinds[0].entities
    ):
        return not head.is_many or phrase.content[0].has("domain")
    return bool(head.table) or head.has("kind") or (phrase.link == "for" and not nouns.is_quality(head.text))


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
            reading.provided(term.text)
        elif term.has("kind") and term.has("domain"):
            reading.trades.append(term.roles["kind"])
            reading.setting(term.text)
        elif term.has("kind"):
            wishes.kinds.append(term.roles["kind"])
        elif term.table and not term.has("domain") and (entry.subject or term.start > kind.start):
            reading.add_table(term.table, term.text)
        elif not term.roles and term.text[0].isupper() and term.start > 0 and wishes.name in ("", said):
            wishes.name = said
            wishes.report.assumed.append(f"{term.text}: read as part of the project's name")
        elif (
            not term.roles and (nouns.is_quality(term.text) or term.start > kind.start) and not phrase.russian
        ):
            reading.not_built(term.text, NOT_UNDERSTOOD)
        elif kind.has("domain", "ambiguous") and not (is_sold or term.has("domain")):
            reading.doubts[said] = f"read as any other {entry.title.lower()}, whose tables may not fit"
        else:
            reading.setting(term.text)
    wishes.only |= entry.trade and reading.next_joint == "keep"
    reading.open_brackets(phrase)


def _is_another_sense(kind: Term, phrase: Phrase, ahead: list[Phrase]) -> bool:
    """Whether a word such as "library" names code, not a kind of app."""
    own = catalogue.kinds()[kind.roles["kind"]].entities
    if not kind.has("ambiguous") or any(x.table in own for other in (phrase, *ahead) for x in other.content):
        return False
    if any(term.has("provided", "feature", "other_software") for term in phrase.content):
        return True
    purpose = ahead[0] if ahead and ahead[0].joint in ("for", "to", "that") else None
    return purpose is not None and not purpose.head.has("domain", "entity", "provided")
