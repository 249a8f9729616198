"""What can be told about a table, or about an unknown word, from its name alone."""

from __future__ import annotations

import re
from collections.abc import Collection

from crewline.agents.designer.lexicon import is_russian, roles_of, singular, stem, vocabulary
from crewline.agents.shared.spec import catalogue, names

_ADJECTIVE = re.compile(r"(ed|[ai]ble|ive|less|ous|ful|fast|ly|[а-я]{3}(ый|ий|ая|ую|ое|ые|ыми|ой))$")
_ACTION = re.compile(r"(...ing|tion|sis|[аеи]ть|[ае]ни[яеюй]|инга?)$")
_RUSSIAN_CASE = re.compile(r"(?<=...)(ами|ями|ов|ев|ей|ам|ям|ах|ях)$")


def title(key: str) -> str:
    """An entity as the report names it."""
    return names.plural(key).replace("_", " ")


def are_comments(key: str) -> bool:
    return key in catalogue.entries() and catalogue.entries()[key].comments


def shape_of(key: str) -> str:
    """A shape from vocabulary.yaml, by the table's whole name or its last word. Empty if neither is known."""
    last = key.rpartition("_")[2]
    words = (key, last, roles_of(last).get("entity", ""))
    return next((roles_of(word)["shape"] for word in words if "shape" in roles_of(word)), "")


def rank(key: str) -> int:
    """Of two tables, the one with the higher rank usually refers to the other."""
    return list(vocabulary()["shapes"]).index(shape_of(key) or "item")


def is_transaction(key: str) -> bool:
    """Whether its records are things that happen to others, as visits and payments are."""
    return shape_of(key) in ("event", "reading", "money")


def fits(key: str, entry: catalogue.Entry, others: Collection[str | None]) -> bool:
    """Whether the catalogue's entry is what the word means beside these tables. Not all loans are of books."""
    return "narrow" not in roles_of(key) or set(entry.part_of[:1]) <= set(others)


def is_modifier(word: str) -> bool:
    """Whether an unknown word looks like an adjective or a verb, and so may be a demand."""
    return bool(_ADJECTIVE.search(word.lower())) or is_action(word)


def is_action(word: str) -> bool:
    return bool(_ACTION.search(word.lower()))


def key_for(said: str) -> str:
    """The key of a table that the catalogue lacks."""
    if is_russian(said):
        return " ".join(map(_nominative, said.lower().split()))[:60]
    return singular("_".join(re.findall(r"\w+", said.lower().replace("'s", ""))))[:60]


def _nominative(word: str) -> str:
    """A guess at the plain plural of a Russian word: "тракторами" gives "тракторы"."""
    if word.endswith(("ыми", "ими", "ых", "их")):
        return re.sub("(ми|х)$", "е", word)
    base = stem(word) if word.endswith(("ок", "ек")) else _RUSSIAN_CASE.sub("", word)
    if base == word:
        return word
    return base + ("и" if base[-1] in "гкхжчшщиеь" or word.endswith(("ями", "ей", "ям", "ях")) else "ы")
