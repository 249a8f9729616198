"""Cuts a request into terms, and says what each can mean."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from crewline.agents.shared.spec import catalogue, names
from crewline.config import yamlfile

_QUOTED = r"""\"[^"]*"|«[^»]*»|“[^”]*”|„[^“”]*[“”]|(?<!\w)['‘][^'’]*['’](?!\w)"""
_BRACKETS = r"\((?:[^()]|\([^()]*\))*\)"
_TOKEN = re.compile(
    rf"(?P<quoted>{_QUOTED})|(?P<brackets>{_BRACKETS})|(?P<word>\w+(?:['’]\w+)*[+#]*)"
    r"|(?P<mark>[,;:!?\n&+/]|\.(?!\w)|(?<=\s)[-–—](?=\s))|(?P<symbol>[^\s\w()\"'«»“”*•.–—-]+)"
)
_MARKS = {",": "comma", "\n": "comma", "&": "and", "+": "and", "/": "and"} | dict.fromkeys(":-–—", "colon")
_RUSSIAN_ENDING = re.compile(r"(?<=...)(ами|ями|ыми|ими|ов|ев|[аяоеыи][мх]|[аеиоуыэюяйь])$")
_FLEETING_VOWEL = re.compile(r"(?<=..[^аеиоуыэюя])[ое](?=[кц]$)|ь(?=[кц]$)")


@dataclass(frozen=True)
class Term:
    """Words that mean one thing. `roles` gives each meaning, such as {"entity": "customer"}."""

    text: str
    start: int
    end: int
    roles: Mapping[str, str]

    def has(self, *roles: str) -> bool:
        return any(role in self.roles for role in roles)

    @property
    def russian(self) -> bool:
        return is_russian(self.text)


def is_russian(text: str) -> bool:
    return bool(re.search("[а-яё]", text, re.IGNORECASE))


def stem(word: str) -> str:
    """What all the forms of a noun have in common. It need not be a word."""
    word = word.lower().replace("ё", "е").replace("’", "'")
    if not is_russian(word):
        return word if word in ("has", "its", "does", "sales") else names.singular(word)
    while (shorter := _RUSSIAN_ENDING.sub("", word)) != word:
        word = shorter
    return _FLEETING_VOWEL.sub("", word)


def stems(text: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in re.findall(r"[^\W_]+(?:['’]\w+)*[+#]*", text))


def roles_of(text: str) -> Mapping[str, str]:
    """The meanings of `text` as a whole."""
    return _vocabulary().get(stems(text), {})


def english_words(role: str) -> list[str]:
    return [word for words, meaning, _ in _meanings() if meaning == role for word in words if word.isascii()]


def terms_of(text: str, offset: int = 0) -> list[Term]:
    """The terms of `text`, which starts at `offset` in the request."""
    tokens = list(_TOKEN.finditer(text))
    terms, index = [], 0
    while index < len(tokens):
        count, roles = _longest(tokens[index : index + 4])
        start, end = tokens[index].start(), tokens[index + count - 1].end()
        terms.append(Term(text[start:end], offset + start, offset + end, roles))
        index += count
    return terms


def in_kinds(terms: list[Term], kinds: Iterable[str]) -> list[Term]:
    """The terms as these kinds of app mean them: in a garage, "jobs" are work orders."""
    own = {stems(word): key for word, key in catalogue.own_words(kinds).items()}

    def meant(term: Term) -> Term:
        shared = term.roles.get("entity") or term.roles.get("thing") or ""
        key = own.get(stems(term.text)) or own.get(stems(shared))
        # "A score" is a field, and "scores" are a table.
        is_a_field = term.has("field") and not names.is_plural(term.text)
        if key is None or is_a_field or term.has("kind", "connector", "brackets", "quoted"):
            return term
        return replace(term, roles={"entity": key})

    return [meant(term) for term in terms]


def _longest(tokens: list[re.Match[str]]) -> tuple[int, Mapping[str, str]]:
    first = tokens[0]
    if first.lastgroup == "mark":
        return 1, {"connector": _MARKS.get(first[0], "stop")}
    if first.lastgroup in ("quoted", "brackets"):
        return 1, {first.lastgroup: first[0][1:-1]}
    for count in range(len(tokens), 0, -1):
        words = tokens[:count]
        if all(x.lastgroup == "word" for x in words) and (roles := roles_of(" ".join(x[0] for x in words))):
            return count, roles
    return 1, {}


@cache
def _vocabulary() -> dict[tuple[str, ...], dict[str, str]]:
    index: dict[tuple[str, ...], dict[str, str]] = {}
    for words, role, value in _meanings():
        for word in words:
            index.setdefault(stems(word), {}).setdefault(role, value)
    return index


def _meanings() -> Iterator[tuple[list[str], str, str]]:
    path = files("crewline.agents.designer") / "vocabulary.yaml"
    data = yamlfile.load(path.read_text(encoding="utf-8"), path.name).data
    split = catalogue.split_words
    for key, entry in catalogue.entries().items():
        yield [key, *entry.words], "entity", key
    for key, kind in catalogue.kinds().items():
        yield kind.words + kind.ambiguous, "kind", key
        yield kind.ambiguous, "ambiguous", key
        yield kind.words if kind.trade else [], "domain", ""
    for link, words in data["connectors"].items():
        yield split(words), "connector", link
    for role, words in data["roles"].items():
        yield split(words), role, ""
    for key, words in data["things"].items():
        yield [key, *split(words)], "thing", key.replace(" ", "_")
    for field_type, groups in data["fields"].items():
        for group in split(groups):
            same = [word.strip() for word in group.split("=")]
            yield same, "field", same[0].replace(" ", "_")
            yield same, "type", field_type
