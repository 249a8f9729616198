"""Phrases that say what kind of app is wanted, and for whom."""

from __future__ import annotations

from crewline.agents.designer import nouns
from crewline.agents.designer.lexicon import Term
from crewline.agents.designer.phrases import Phrase
from crewline.agents.designer.reading import NO_SUCH_FEATURE, NOT_UNDERSTOOD, OtherSoftware, Reading
from crewline.agents.shared.spec import catalogue, names


def read_kind(reading: Reading, phrase: Phrase) -> bool:
    """Read "a real estate CRM". Returns whether the phrase was of that sort."""
    wishes = reading.wishes
    term = next((term for term in reversed(phrase.content) if term.has("kind")), None)
    if term is None or ((wishes.kinds or wishes.tables) and term.has("feature")):
        return False
    if (wishes.kinds and phrase.link in ("for", "to")) or (
        reading.opened_strangely and phrase.link != "start"
    ):
        return False
    is_trade = catalogue.kinds()[term.roles["kind"]].trade
    is_listed = wishes.tables and phrase.link not in ("start", "for", "to")
    # A trade is no kind of app in "a CRM for my gym", "track schools" or "students and their school".
    if is_trade and (wishes.kinds or is_listed or (names.is_plural(term.text) and " " not in term.text)):
        return False
    # "Warehouse" is a kind of app where it opens a request, and a table anywhere else.
    if term.has("entity") and (not reading.opening or names.is_plural(term.text)):
        return False
    if _is_another_sense(term, phrase, reading.ahead) or _only_modifies(term, phrase):
        if reading.opening and not nouns.table_key(phrase.head):
            raise OtherSoftware(reading.said(phrase))
        return False
    others = [x for x in phrase.content if x is not term]
    if not reading.opening and (wishes.kinds or phrase.link != "start") and _any_strange(others):
        return False
    wishes.kinds.append(term.roles["kind"])
    for other in _runs(others, reading.request):
        _read_modifier(reading, other, term)
    # "Keys for my gym" and "gym equipment" ask for no more than they name.
    wishes.only |= is_trade and bool(wishes.tables)
    reading.previous = None
    reading.open_brackets(phrase)
    return True


def is_audience(reading: Reading, phrase: Phrase) -> bool:
    """Whether the phrase says who the app is for, as in "for a dental clinic"."""
    head, kinds = phrase.head, reading.wishes.kinds
    if phrase.link not in ("for", "to", "start", "that"):
        return False
    if any(not term.roles and nouns.is_action(term.text) for term in phrase.content):
        return False
    if head.has("domain"):
        listed = phrase.is_statement or (head.has("entity") and names.is_plural(head.text))
        return not listed and (phrase.link == "for" or reading.opening or not _any_strange(phrase.content))
    if phrase.link not in ("for", "to") or not kinds:
        return False
    if head.has("entity", "thing") and any(catalogue.kinds()[kind].subject for kind in kinds):
        return False
    if phrase.link == "to" and _any_strange(phrase.content):
        return False
    if head.has("entity"):
        return not (head.russian or names.is_plural(head.text)) or phrase.content[0].text.isdigit()
    return head.has("thing", "kind") or (phrase.link == "for" and not nouns.is_quality(head.text))


def is_other_software(phrase: Phrase) -> bool:
    """Whether the main noun is a game, a bot or the like: "a shop game", but not "a game shop"."""
    known = [term for term in phrase.content if term.has("other_software", "kind", "entity")]
    main = known[0 if phrase.russian else -1] if known else None
    if main is None or not main.has("other_software") or phrase.brackets:
        return False
    return not (main.has("thing") and (main is not phrase.terms[-1] or names.is_plural(main.text)))


def _read_modifier(reading: Reading, term: Term, kind: Term) -> None:
    wishes, after = reading.wishes, term.start > kind.start
    takes_a_subject = catalogue.kinds()[kind.roles["kind"]].subject
    if nouns.is_feature(term):
        reading.not_built(term.text, NO_SUCH_FEATURE)
    elif term.has("provided"):
        reading.provided(term.text)
    elif term.has("kind") and not term.has("domain"):
        wishes.kinds.append(term.roles["kind"])
    elif (key := nouns.table_key(term)) and not term.has("domain") and (takes_a_subject or after):
        reading.add_table(key, term.text)
    elif not term.roles and _is_proper(term) and not wishes.name:
        wishes.name = " ".join(reading.request[min(term.start, kind.start) : max(term.end, kind.end)].split())
        wishes.report.assumed.append(f"{term.text}: read as part of the project's name")
    elif term.roles or not (nouns.is_quality(term.text) or (after and not term.russian)):
        reading.setting(term.text)
    else:
        reading.not_built(term.text, NOT_UNDERSTOOD)


def _is_proper(term: Term) -> bool:
    """Whether a term looks like a name. A request's first word has a capital anyway."""
    capitals = all(word[0].isupper() for word in term.text.split())
    return capitals and (term.start > 0 or not nouns.is_quality(term.text))


def _any_strange(terms: list[Term]) -> bool:
    return any(not term.roles or nouns.is_feature(term) for term in terms)


def _is_another_sense(kind: Term, phrase: Phrase, ahead: list[Phrase]) -> bool:
    """Whether a word such as "library" names code, not a kind of app."""
    if not kind.has("ambiguous"):
        return False
    own = catalogue.kinds()[kind.roles["kind"]].entities
    if any(term.roles.get("entity") in own for other in (phrase, *ahead) for term in other.content):
        return False
    if any(term is not kind and not term.has("domain", "entity", "thing") for term in phrase.content):
        return True
    purpose = ahead[0] if ahead and ahead[0].joint in ("for", "to", "that", "keep") else None
    return purpose is not None and not purpose.head.has("domain", "entity", "provided")


def _only_modifies(kind: Term, phrase: Phrase) -> bool:
    """Whether the kind only describes an unknown English noun, as in "a stock ticker"."""
    head = phrase.head
    return not phrase.russian and head is not kind and not head.roles and head.text.islower()


def _runs(terms: list[Term], request: str) -> list[Term]:
    """The terms, with unknown neighbours joined into one."""
    joined: list[Term] = []
    for term in terms:
        if joined and not term.roles and not joined[-1].roles and term.start - joined[-1].end <= 1:
            start = joined.pop().start
            term = Term(request[start : term.end], start, term.end, {})
        joined.append(term)
    return joined
