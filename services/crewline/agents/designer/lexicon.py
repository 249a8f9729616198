"""Cuts a request into terms, and says what each can mean."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from crewline.agents.shared.spec import catalogue, names
from crewline.config import yamlfile

_QUOTED = r"""\"[^"]*"|«[^»]*»|“[^”]*”|„[^“”]*[“”]|(?<!\w)['‘][^'’]*['’](?!\w)"""
_BRACKETS = r"\((?:[^()]|\([^()]*\))*\)"
_TOKEN = re.compile(
    rf"(?P<quoted>{_QUOTED})|(?P<brackets>{_BRACKETS})|(?P<word>\w+(?:['’]\w+)*[+#]*)"
    r"|(?P<mark>\n *(?:[-–—]|\d\d?[.)](?= ))?|[,;:!?&+/]|\.(?!\w)|(?<=\s)[-–](?=\s)|—)"
    r"|(?P<symbol>[^\s\w()\"'«»“”*•.–—-]+)"
)
_MARKS = {",": "comma", "\n": "comma", "&": "and", "+": "and", "/": "and"} | dict.fromkeys(":-–—", "colon")
_RUSSIAN_ENDING = re.compile(r"(?<=...)(ами|ями|ыми|ими|ов|ев|[аяоеыи][мх]|[аеиоуыэюяйь])$")
_FLEETING_VOWEL = re.compile(r"(?<=..[^аеиоуыэюя])[ое](?=[кц]$)|ь(?=[кц]$)")
# The meanings that a word keeps when a kind of app makes it the name of a table.
_KEPT_IN_A_KIND = ("connector", "verb", "kind", "field", "type", "shape", "collective")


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
    def connector(self) -> str | None:
        return self.roles.get("connector")

    @property
    def table(self) -> str | None:
        """The key of the table that it names."""
        return self.roles.get("entity") or self.roles.get("thing")

    @property
    def is_many(self) -> bool:
        """Whether it may name many records. The number of a known Russian noun is not worked out."""
        if is_russian(self.text):
            return bool(self.table or re.search(r"(ов|ев|ей|ок|ек|ами|ями|ы|[гкхл]и)$", self.text))
        return names.is_plural(self.text) or self.has("collective")


def is_russian(text: str) -> bool:
    return bool(re.search("[а-яё]", text, re.IGNORECASE))


def singular(name: str) -> str:
    """Knows more words than `names.singular`, which cannot change: existing apps have columns named by it."""
    is_plain = re.split("[ _]", name.lower())[-1] in catalogue.split_words(vocabulary()["plain_plurals"])
    return name[:-1] if is_plain else names.singular(name)


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    """What all the forms of a noun have in common. It need not be a word."""
    word = word.lower().replace("ё", "е").replace("’", "'")
    if not is_russian(word):
        return word if word in ("has", "its", "does", "sales", "news") else singular(word)
    while (shorter := _RUSSIAN_ENDING.sub("", word)) != word:
        word = shorter
    return _FLEETING_VOWEL.sub("", word)


def stems(text: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in re.findall(r"[^\W_]+(?:['’]\w+)*[+#]*", text))


def roles_of(text: str, kinds: tuple[str, ...] = ()) -> Mapping[str, str]:
    """The meanings of `text` as a whole, in an app of these kinds."""
    return _index(kinds).get(stems(text), {})


@cache
def words_for(*roles: str) -> list[str]:
    return [word for words, role, _ in _meanings() if role in roles for word in words]


def without_idioms(request: str) -> str:
    """The request with each idiom outside quotes put in plainer words."""
    parts = re.split(f"({_QUOTED})", request)
    for idiom, words in vocabulary()["idioms"].items():
        parts[::2] = [re.sub(f"(?i){idiom}", words, part) for part in parts[::2]]
    return "".join(parts)


def terms_of(text: str, offset: int = 0, kinds: tuple[str, ...] = ()) -> list[Term]:
    """The terms of `text`, which starts at `offset` in the request."""
    tokens = list(_TOKEN.finditer(text))
    terms, index = [], 0
    while index < len(tokens):
        count, roles = _longest(tokens[index : index + 4], kinds)
        start, end = tokens[index].start(), tokens[index + count - 1].end()
        if "connector" in roles and re.search(r"\w[-_]\w", text[max(start - 2, 0) : end + 2]):
            roles = {}  # It is part of a word, as in "walk-ins".
        terms.append(Term(text[start:end], offset + start, offset + end, roles))
        index += count
    return terms


@cache
def vocabulary() -> Any:
    path = files("crewline.agents.designer") / "vocabulary.yaml"
    return yamlfile.load(path.read_text(encoding="utf-8"), path.name).data


def _longest(tokens: list[re.Match[str]], kinds: tuple[str, ...]) -> tuple[int, Mapping[str, str]]:
    first = tokens[0]
    if first.lastgroup == "mark":
        return 1, {"connector": _MARKS.get(first[0][0], "stop"), "mark": ""}
    if first.lastgroup in ("quoted", "brackets"):
        return 1, {first.lastgroup: first[0][1:-1]}
    for count in range(len(tokens), 0, -1):
        words = [x[0] for x in tokens[:count] if x.lastgroup == "word"]
        if len(words) == count and (roles := roles_of(" ".join(words), kinds)):
            return count, roles
    return 1, {}


@lru_cache(maxsize=64)
def _index(kinds: tuple[str, ...]) -> dict[tuple[str, ...], dict[str, str]]:
    if not kinds:
        index: dict[tuple[str, ...], dict[str, str]] = {}
        for words, role, value in _meanings():
            for word in words:
                index.setdefault(stems(word), {}).setdefault(role, value)
        return index
    own = {stems(word): key for word, key in catalogue.own_words(kinds).items()}
    index = {word: {} for word in own} | _index(())
    for stem, roles in index.items():
        if key := own.get(stem) or own.get(stems(roles.get("entity") or roles.get("thing", ""))):
            index[stem] = {x: roles[x] for x in _KEPT_IN_A_KIND if x in roles} | {"entity": key}
    return index


def _meanings() -> Iterator[tuple[list[str], str, str]]:
    data, split = vocabulary(), catalogue.split_words
    for key, entry in catalogue.entries().items():
        yield [key, *entry.words], "entity", key
    for key, kind in catalogue.kinds().items():
        yield kind.words + kind.ambiguous, "kind", key
        yield kind.ambiguous, "ambiguous", key
        yield kind.words if kind.trade else [], "domain", ""
    for section, role in (("connectors", "connector"), ("verbs", "verb")):
        yield from ((split(words), role, value) for value, words in data[section].items())
    yield from ((split(words), role, "") for role, words in data["roles"].items())
    shapes = {shape: x["words"] for shape, x in data["shapes"].items()}
    for table, role, sort in ((shapes, "thing", "shape"), (data["fields"], "field", "type")):
        for value, groups in table.items():
            for same in ([word.strip() for word in group.split("=")] for group in split(groups)):
                yield same, role, same[0].replace(" ", "_")
                yield same, sort, value
