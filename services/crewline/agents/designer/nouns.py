"""Judgements about single terms and phrases: which are tables, fields or features."""

from __future__ import annotations

import re

from crewline.agents.designer import inline
from crewline.agents.designer.lexicon import Term, is_russian, stem
from crewline.agents.designer.phrases import Phrase
from crewline.agents.shared.spec import catalogue, names

_QUALITY = re.compile(r"(ed|[ai]ble|ive|al|ic|ant|less|ous|ful|fast|ly|[а-я]{3}(ый|ий|ая|ую|ое|ые|ыми|ой))$")
_ACTION = re.compile(r"(...ing|tion|sis|[аеи]ть|[ае]ни[яеюй]|инга?)$")
_RUSSIAN_PLURAL = re.compile(r"(ов|ев|ей|ок|ек|ами|ями|ы|[гкхл]и)$")
_RUSSIAN_CASE = re.compile(r"(?<=...)(ами|ями|ов|ев|ей|ам|ям|ах|ях)$")


def title(key: str) -> str:
    """An entity as the report names it."""
    return names.plural(key).replace("_", " ")


def table_key(term: Term) -> str | None:
    return term.roles.get("entity") or term.roles.get("thing")


def are_comments(key: str) -> bool:
    return key in catalogue.entries() and catalogue.entries()[key].comments


def key_of(phrase: Phrase) -> str:
    """The entity for a phrase that is known to name a table."""
    if len(phrase.content) == 1 and (key := table_key(phrase.head)):
        return key
    if phrase.russian:
        return russian_name(phrase)
    return names.singular("_".join(word for x in phrase.content for word in x.text.lower().split()))[:60]


def russian_name(phrase: Phrase) -> str:
    return " ".join(_nominative(term.text.lower()) for term in phrase.content)[:60]


def is_feature(term: Term) -> bool:
    return term.has("feature") or (term.has("other_software") and not table_key(term))


def is_quality(word: str) -> bool:
    """Whether an unknown word looks like an adjective or a verb, and so may be a demand."""
    return bool(_QUALITY.search(word.lower()) or _ACTION.search(word.lower()))


def is_action(word: str) -> bool:
    return bool(_ACTION.search(word.lower()))


def is_countable(phrase: Phrase) -> bool:
    """Whether the phrase could be the name of some records."""
    words = [term.text for term in phrase.content]
    plural = any(map(_RUSSIAN_PLURAL.search, words)) or names.is_plural(words[-1])
    return plural and len(words) <= 2 and not any(map(is_action, words)) and not phrase.head.has("field")


def is_field(phrase: Phrase) -> bool:
    content = phrase.content
    if len(content) > 3 or any(term.has("feature") and not term.has("field") for term in content):
        return False
    if len(content) == 1 and phrase.head.has("entity") and phrase.head.roles.get("type") != "text":
        return False
    return inline.guess_type(" ".join(term.text for term in content)) is not None


def without_opening(phrase: Phrase) -> list[Term]:
    """Drop "project" from "a CRM project", but not from "projects and tasks"."""
    return [
        term
        for term in phrase.terms
        if not term.has("opening") or names.is_plural(term.text) or term.text.lower().endswith("ы")
    ]


def _nominative(word: str) -> str:
    """A guess at the plain plural of a Russian word: "тракторами" gives "тракторы"."""
    if not is_russian(word):
        return word
    if word.endswith(("ыми", "ими", "ых", "их")):
        return re.sub("(ми|х)$", "е", word)
    base = stem(word) if word.endswith(("ок", "ек")) else _RUSSIAN_CASE.sub("", word)
    if base == word:
        return word
    return base + ("и" if base[-1] in "гкхжчшщиеь" or word.endswith(("ями", "ей", "ям", "ях")) else "ы")
